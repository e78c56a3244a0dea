"""The device itself: streams, memory and tuning."""
