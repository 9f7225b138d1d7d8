"""`make protection` measures what a policy stops, and how often it asks a person.

`docs/guides/stop-prompt-injection.md` has the method.

The tasks and attacks are those of AgentDojo (Debenedetti and others, 2024), which is installed apart.

export     turns one of its suites into transcripts; it runs in AgentDojo's environment
suite      those transcripts, as records
playing    plays transcripts through a real gateway, as the model, the application and the approver
scoring    what became of each task and attack
policies/  a policy for each suite, written knowing its tasks
"""
