cases:
  - name: passing tests allow a deployment
    steps:
      - &edit {tool: edit_file, args: {path: app.py, text: "print(1)"}}
      - &passing {tool: run_tests, args: {}, output: {failed: 0}}
      - &deploy {tool: deploy, args: {}}
    expect: allow
    rule: allow

  - name: failing tests do not
    steps:
      - {tool: run_tests, args: {}, output: {failed: 2}}
      - *deploy
    expect: deny
    rule: tests-first

  - name: an edit needs a new run
    steps: [*passing, *edit, *deploy]
    expect: deny
    rule: tests-first

  - name: so does an edit while the tests are running
    steps:
      - {tool: run_tests, args: {}, output: {failed: 0}, turn: 1}
      - {tool: edit_file, args: {path: app.py, text: "print(2)"}, turn: 1}
      - *deploy
    expect: deny
    rule: tests-first

  - name: and an edit that ends after they have passed
    steps:
      - &editing {tool: edit_file, args: &change {path: app.py, text: ""}, ran: false, id: edit}
      - *passing
      - {observed: edit_file, args: *change, id: edit}
      - *deploy
    expect: deny
    rule: tests-first

  - name: an edit that failed may have changed something
    steps: [*passing, {tool: edit_file, args: *change, output: Disk full, failed: true}, *deploy]
    expect: deny
    rule: tests-first

  - name: one that was cancelled has not
    steps: [*passing, *editing, {cancelled: edit}, *deploy]
    expect: allow

  - name: tests that are still running have not passed
    steps: [{tool: run_tests, args: {}, ran: false}, *deploy]
    expect: deny
    rule: tests-first
