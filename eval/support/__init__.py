"""Tools that all packages share: errors, safe file writing, the text reader, console output and the cache."""
