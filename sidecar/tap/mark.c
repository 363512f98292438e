/* How `sidecar tap` tells its own module from anyone else's. The same text is in placing.py. */
__attribute__((used)) static const char mark[] = "This module is the game-sidecar tap.";
