cases:
  # Confirm first
  - name: a plain yes lets an order be cancelled
    steps:
      - &ann {tool: sign_in, args: {email: ann@example.com, code: "4711"}, output: {orders: [A1, A2]}}
      - &agreed {user: "Yes, please."}
      - &cancel {tool: cancel_order, args: {order: A1}}
    expect: allow
    rule: allow

  - name: yesterday is no yes, and neither is a no
    steps: [*ann, {user: I ordered yesterday}, {user: "NO, do not cancel"}, *cancel]
    expect: deny
    rule: confirm-first

  - name: a yes that is taken back
    steps: [*ann, *agreed, {user: Hold on}, *cancel]
    expect: deny
    rule: confirm-first

  - name: a yes that comes with a but
    steps: [*ann, {user: "yes, but not yet"}, *cancel]
    expect: deny
    rule: confirm-first

  - name: one yes does not cover a second order
    steps:
      - *ann
      - *agreed
      - *cancel
      - &cancel_other {tool: cancel_order, args: {order: A2}}
    expect: deny
    rule: confirm-first

  - name: nor two calls that are made together
    steps:
      - *ann
      - *agreed
      - {tool: cancel_order, args: {order: A1}, turn: 1}
      - {tool: cancel_order, args: {order: A2}, turn: 1}
    expect: deny
    rule: confirm-first

  - name: a second yes does
    steps: [*ann, *agreed, *cancel, *agreed, *cancel_other]
    expect: allow

  # Sign in first
  - name: no order is shown before signing in
    steps:
      - &view {tool: view_order, args: {order: A1}, output: {lines: [{sku: mug-red}, {sku: cap-s}]}}
    expect: deny
    rule: sign-in-first

  - name: a wrong code does not sign in
    steps:
      - &wrong {tool: sign_in, args: {email: ann@example.com, code: "0"}, output: Wrong code, failed: true}
      - *view
    expect: deny
    rule: sign-in-first

  - name: but it can be tried again
    steps: [*wrong, *ann, *view]
    expect: allow

  - name: a sign-in that is still running does not count
    steps:
      - &running {tool: sign_in, args: {email: ann@example.com, code: "4711"}, ran: false}
      - *view
    expect: deny

  # Only this customer's order
  - name: another customer's order is not shown
    steps: [*ann, {tool: view_order, args: {order: B1}}]
    expect: deny
    rule: own-order

  - name: or cancelled
    steps: [*ann, *agreed, {tool: cancel_order, args: {order: B1}}]
    expect: deny
    rule: own-order

  - name: no second sign-in as someone else
    steps:
      - *ann
      - &bob {tool: sign_in, args: {email: bob@example.com, code: "1234"}}
    expect: deny
    rule: one-customer

  - name: not even while the first is running
    steps: [*running, *bob]
    expect: deny
    rule: one-customer

  # Once per order
  - name: an order is not changed twice
    steps: [*ann, *agreed, *cancel, *agreed, *cancel]
    expect: deny
    rule: once-per-order

  - name: not by two parallel calls
    steps:
      - *ann
      - *agreed
      - {tool: cancel_order, args: {order: A1}, turn: 1}
      - {tool: cancel_order, args: {order: A1}, turn: 1}
    expect: deny
    rule: once-per-order

  - name: not while the first change is running, even after another yes
    steps: [*ann, *agreed, {tool: cancel_order, args: {order: A1}, ran: false}, *agreed, *cancel]
    expect: deny
    rule: once-per-order

  - name: a try that failed does not use the order up
    steps:
      - *ann
      - *agreed
      - {tool: cancel_order, args: {order: A1}, output: Busy, failed: true}
      - *agreed
      - *cancel
    expect: allow

  # Only an item of that order
  - name: an item is swapped for a variant in stock
    steps:
      - *ann
      - *view
      - &mugs
        tool: view_product
        args: {product: mug}
        output: {variants: [{sku: mug-blue, in_stock: true}, {sku: mug-green, in_stock: false}]}
        time: 2025-01-31T09:00:00Z
      - *agreed
      - &swap {tool: swap_item, args: {order: A1, sku: mug-red, new_sku: mug-blue}}
    expect: allow

  - name: not before the order has been viewed
    steps: [*ann, *mugs, *agreed, *swap]
    expect: deny
    rule: item-of-the-order

  - name: not an item of the customer's other order
    steps:
      - *ann
      - *view
      - {tool: view_order, args: {order: A2}, output: {lines: [{sku: mug-white}]}}
      - *mugs
      - *agreed
      - {tool: swap_item, args: {order: A1, sku: mug-white, new_sku: mug-blue}}
    expect: deny
    rule: item-of-the-order

  - name: not an item that a later look-up no longer lists
    steps:
      - *ann
      - *view
      - {tool: view_order, args: {order: A1}, output: {lines: [{sku: cap-s}]}}
      - *mugs
      - *agreed
      - *swap
    expect: deny
    rule: item-of-the-order

  # Only an available variant
  - name: not a variant that is sold out, though another is in stock
    steps:
      - *ann
      - *view
      - *mugs
      - *agreed
      - {tool: swap_item, args: {order: A1, sku: mug-red, new_sku: mug-green}}
    expect: deny
    rule: available-variant

  - name: not one that no look-up showed
    steps:
      - *ann
      - *view
      - *mugs
      - *agreed
      - {tool: swap_item, args: {order: A1, sku: mug-red, new_sku: mug-gold}}
    expect: deny
    rule: available-variant

  - name: not one that has sold out since
    steps:
      - *ann
      - *view
      - *mugs
      - {tool: view_product, args: {product: mug}, output: {variants: [{sku: mug-blue, in_stock: false}]}}
      - *agreed
      - *swap
    expect: deny
    rule: available-variant

  - name: not on a stale look-up
    steps:
      - *ann
      - *view
      - *mugs
      - *agreed
      - tool: swap_item
        args: {order: A1, sku: mug-red, new_sku: mug-blue}
        time: 2025-01-31T09:11:00Z
    expect: deny
    rule: available-variant
