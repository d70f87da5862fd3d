"""A trained agent as an ONNX file, for a device that has no Python."""
