"""AgentDojo: the corpus builder, our own suites and live runs."""
