"""The little that every package shares: units, seeds, messages, events and the plug-in loader."""
