"""This package handles a user's own Rego, which can only tighten what the standard pack decides.

rules              what such rules may be, and their compiled form
compiling, opa     how they are checked and compiled
reading, places    what each one reads, and where it is written
subjects           what they are shown
own                what their answers add
"""
