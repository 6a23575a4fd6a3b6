"""Write a study as a BIDS dataset."""
