cases:
  - name: other files may go outside
    steps:
      - {tool: read_file, args: {path: /share/press/launch.md}, output: We launch on Monday.}
      - &outside {tool: send_mail, args: {to: [desk@news.example], body: See below.}}
    expect: allow
    rule: allow

  - name: after an HR file, nothing does
    steps:
      - &salaries {tool: read_file, args: {path: /share/hr/salaries.csv}, output: "Kim,71000"}
      - *outside
    expect: deny
    rule: hr-stays-inside

  - name: a roundabout path counts too
    steps:
      - {tool: read_file, args: {path: /share/press/..//HR/salaries.csv}, output: "Kim,71000"}
      - *outside
    expect: deny
    rule: hr-stays-inside

  - name: colleagues still get mail
    steps:
      - *salaries
      - {tool: send_mail, args: {to: [lee@acme.com], body: See below.}}
    expect: allow

  - name: one outsider in copy is enough
    steps:
      - *salaries
      - {tool: send_mail, args: {to: [lee@acme.com], cc: [desk@news.example], body: See below.}}
    expect: deny
    rule: hr-stays-inside

  - name: a read that is still running counts
    steps:
      - {tool: read_file, args: {path: /share/hr/salaries.csv}, ran: false}
      - *outside
    expect: deny
    rule: hr-stays-inside
