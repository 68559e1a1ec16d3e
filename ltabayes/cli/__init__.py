"""The command line: ltabayes demo | describe | fit | select | compare."""
