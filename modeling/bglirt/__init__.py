"""B-GLIRT models of responses and times, with invariance by group and mode."""
