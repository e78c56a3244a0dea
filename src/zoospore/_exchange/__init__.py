"""Takes models elsewhere and brings them here: export to MindIR and ONNX, and loading MindIR."""
