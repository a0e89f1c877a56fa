"""From the files of a measured discharge to decks."""
