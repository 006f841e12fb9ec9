"""`inspect`: a page of pictures of one probe, reference or person. It starts in `build`, and never loads torch."""
