"""The TensorRT back end. NVIDIA's libraries are imported only when it is used."""
