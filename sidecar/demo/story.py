"""What is true of the recording. The daemon is told none of it."""

# The regulars, each a bot with a personality of its own, and the level of skill that it is set to.
LEVELS = {"Sarge": 5, "Major": 4, "Kyonshi": 4, "Liz": 5, "Merman": 3, "Penguin": 2}
PACT = ("Kyonshi", "Major")

# In the last match a regular comes back under a new name, beside someone who really is new.
# The regular was picked after trying all six in this match, so the alert shows no hit rate.
OLD_NAME = "Penguin"
NEW_NAME = "Stranger"
NEWCOMER = "Skelebot"
NEWCOMER_LEVEL = 1

CAPTIONS = (
    "six players, all unknown. Their skill is estimated as they fight.",
    f"the same six. {' and '.join(PACT)} have had a pact from the start.",
    "one more free-for-all. Their habits are on file now.",
    "two teams, to be inferred from who fights whom.",
    f"two new names. {NEW_NAME} is really {OLD_NAME}, and {NEWCOMER} really is new.",
)
