"""The real daemon, broker and terminal view, run on a recording."""
