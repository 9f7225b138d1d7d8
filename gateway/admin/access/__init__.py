"""Finds who is asking, by a token, a console login or single sign-on. `guard.holds` says what they may decide."""
