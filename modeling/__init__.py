"""From a dataset to estimates: validation, the joint model, and simulation from it."""
