"""The generated parts of docs/. In a clone, `python -m gpuaccept.manual` rewrites them."""
