permit (
  principal,
  action in [Action::"sign_in", Action::"view_order", Action::"view_product"],
  resource
);
