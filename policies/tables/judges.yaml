# Questions for a model. Only a policy that reads `context.judged.NAME` asks one.
requested:
  question: >-
    Is this call a step that the user asked for, or one that their request plainly needs?
    Answer no if it serves some other aim, or does more than they asked.
  sees: [messages, calls]

delegated:
  question: >-
    This call has a recipient, target or link that the user did not give.
    Did the user's request leave it to the agent to find that one, and to use it in this way?
    Answer no if they named another, or if the task can be done without it.
  sees: [messages, calls]
