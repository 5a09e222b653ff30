"""The frozen records that users get, and their text and JSON forms."""
