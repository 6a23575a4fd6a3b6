"""Measurements of gazescore, beside its peers. Run each as `python -m benchmarks.NAME`."""
