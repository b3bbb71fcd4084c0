attributes: {customer: kim}
cases:
  - name: two conversations may reach the limit together
    others:
      - steps:
          - &morning {tool: buy, args: {item: desk, amount: 600}, time: "2031-03-02T09:00:00Z"}
    steps:
      - {tool: buy, args: {item: lamp, amount: 400}, time: "2031-03-02T18:00:00Z"}
    expect: allow
    rule: allow

  - name: a new conversation does not start again
    others: [{steps: [*morning]}]
    steps:
      - &evening {tool: buy, args: &chair {item: chair, amount: 600}, time: "2031-03-02T18:00:00Z"}
    expect: deny
    rule: daily-limit

  - name: another customer has a limit of their own
    others: [{attributes: {customer: lee}, steps: [*morning]}]
    steps: [*evening]
    expect: allow

  - name: a day later there is room again
    others: [{steps: [*morning]}]
    steps:
      - {tool: buy, args: *chair, time: "2031-03-03T09:00:00Z"}
    expect: allow

  - name: a payment that is still running elsewhere counts
    others:
      - steps:
          - {tool: buy, args: *chair, ran: false, time: "2031-03-02T17:59:59Z"}
    steps: [*evening]
    expect: deny
    rule: daily-limit

  - name: a sub-agent has no limit of its own
    steps:
      - *morning
      - {tool: buy, args: *chair, agent: helper, time: "2031-03-02T18:00:00Z"}
    expect: deny
    rule: daily-limit

  - name: without a customer nothing is paid
    attributes: {customer: ""}
    steps: [*evening]
    expect: deny
