"""The kinds of item: how each is validated, laid out, answered, scored and simulated."""
