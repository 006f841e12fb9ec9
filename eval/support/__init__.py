"""What is not evaluation: errors, safe files, the text reader, the console and the cache."""
