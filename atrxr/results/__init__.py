"""What is done with results: choosing frames by their scores, and saving tables."""
