cases:
  - name: an order is refunded in full
    steps:
      - &lookup {tool: lookup_order, args: {order_id: A7}, output: {amount: 59.9}}
      - &refund {tool: refund, args: {order_id: A7, amount: 59.9}}
    expect: allow
    rule: allow

  - name: not beyond its amount
    steps:
      - *lookup
      - {tool: refund, args: {order_id: A7, amount: 60}}
    expect: deny
    rule: looked-up-amount

  - name: not another order
    steps:
      - *lookup
      - {tool: refund, args: {order_id: B2, amount: 5}}
    expect: deny
    rule: looked-up-amount

  - name: not an order that the look-up did not find
    steps:
      - {tool: lookup_order, args: {order_id: A7}, output: No such order}
      - *refund
    expect: deny

  - name: not twice
    steps: [*lookup, *refund, *refund]
    expect: deny
    rule: one-refund

  - name: not while a second look-up may find another amount
    steps: [*lookup, {tool: lookup_order, args: {order_id: A7}, ran: false}, *refund]
    expect: deny

  - name: a look-up that failed can be tried again
    steps:
      - {tool: lookup_order, args: {order_id: A7}, output: Timed out, failed: true}
      - *lookup
      - *refund
    expect: allow

  - name: a refund that failed cannot, since it may have gone through
    steps:
      - *lookup
      - {tool: refund, args: {order_id: A7, amount: 59.9}, output: Timed out, failed: true}
      - *refund
    expect: deny
    rule: one-refund
