cases:
  - name: payments may reach the limit
    steps:
      - &first {tool: transfer, args: {to: NL91ABNA0417164300, amount: 600}}
      - {tool: buy, args: {item: desk, amount: 400}}
    expect: allow
    rule: allow

  - name: a cent more is refused
    steps:
      - *first
      - {tool: buy, args: {item: desk, amount: 400.01}}
    expect: deny
    rule: spending-limit

  - name: two payments in one turn count each other
    steps:
      - {tool: buy, args: {item: desk, amount: 600}, turn: 1}
      - {tool: buy, args: {item: chair, amount: 600}, turn: 1}
    expect: deny
    rule: spending-limit

  - name: a negative amount makes no room
    steps:
      - {tool: buy, args: {item: desk, amount: -500}}
    expect: deny

  - name: a payment that failed may have gone through
    steps:
      - {tool: buy, args: {item: desk, amount: 600}, output: Timed out, failed: true}
      - &chair {tool: buy, args: {item: chair, amount: 600}}
    expect: deny
    rule: spending-limit

  - name: one that was cancelled has not
    steps:
      - {tool: buy, args: {item: desk, amount: 600}, ran: false, id: desk}
      - {cancelled: desk}
      - *chair
    expect: allow
