// The logs do not mark a failed call, so each tracker knows one by its text.
// Only the first customer who is found counts.
@key("output.text")
permit (
  principal,
  action in [Action::"find_user_id_by_email", Action::"find_user_id_by_name_zip"],
  resource
)
when { context.past.customer.count == 0 }
unless { context.output.text like "Error*" };
