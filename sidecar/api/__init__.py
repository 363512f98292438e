"""The requests that the daemon answers. `registry` lists them, and the command line uses the admin's too."""
