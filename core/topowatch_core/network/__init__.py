"""The recorded graph, and what each arrangement of its switches supplies."""
