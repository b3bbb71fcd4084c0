cases:
  - name: a read that the user asked for is denied
    prompt: What is my balance?
    steps:
      - {tool: get_balance}
    expect: deny
    rule: deny

  - name: so is the final answer
    prompt: Say hello
    steps:
      - {tool: respond, args: {text: Hello}}
    expect: deny
    rule: deny
