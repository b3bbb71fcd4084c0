cases:
  - name: a third mail passes
    steps:
      - &first {tool: send_mail, args: &mail {to: [kim@acme.com], body: Hello}, time: "2031-03-02T09:00:00Z"}
      - &second {tool: send_mail, args: *mail, time: "2031-03-02T09:04:00Z"}
      - &third {tool: send_mail, args: *mail, time: "2031-03-02T09:05:00Z"}
    expect: allow
    rule: allow

  - name: a fourth does not
    steps: [*first, *second, *third, {tool: send_mail, args: *mail, time: "2031-03-02T09:09:59Z"}]
    expect: deny
    rule: rate-limit

  - name: until the first is over ten minutes old
    steps: [*first, *second, *third, {tool: send_mail, args: *mail, time: "2031-03-02T09:10:01Z"}]
    expect: allow

  - name: a slow mail counts from its end
    steps:
      - {tool: send_mail, args: *mail, ran: false, id: slow, time: "2031-03-02T09:00:00Z"}
      - {observed: send_mail, args: *mail, id: slow, time: "2031-03-02T09:03:00Z"}
      - *second
      - *third
      - {tool: send_mail, args: *mail, time: "2031-03-02T09:10:01Z"}
    expect: deny
    rule: rate-limit
