"""Writing a seeded suite of dialogues: one file a family, and one of wordings a language."""
