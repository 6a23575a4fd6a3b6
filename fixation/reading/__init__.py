"""Assign fixations to lines and words, and measure how each word was read."""
