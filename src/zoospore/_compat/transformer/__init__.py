"""MindSpore 2.5's private `parallel._transformer`, from whose parts libraries build their own layers."""
