- id: policyeval-fmt
  name: policyeval fmt
  description: Format Cedar policies and tables, keeping their comments.
  entry: policyeval fmt
  language: python
  files: \.cedar$

# These two take a folder, and run on every commit, since a change to one table or a deleted file
# can break any policy.

- id: policyeval-check
  name: policyeval check
  description: Validate and lint the policies in a folder, and prove their invariants.
  entry: policyeval check
  args: [policies]
  language: python
  pass_filenames: false
  always_run: true

- id: policyeval-test
  name: policyeval test
  description: Run the test cases in a folder.
  entry: policyeval test
  args: [policies]
  language: python
  pass_filenames: false
  always_run: true
