"""Limits on input, each well above real use. docs/reference.md lists them."""

MEGABYTE = 1 << 20

# A YAML or JSON file that is read whole, after decompression.
DOCUMENT_BYTES = 64 * MEGABYTE
# One line of a JSON Lines file.
LINE_BYTES = 64 * MEGABYTE
# Lists and mappings inside each other, in a document.
NESTING = 100
# The same in a call's arguments. It is lower, so that a log or corpus of any call can be read.
ARGUMENT_NESTING = 64
# Lists and mappings in a JSON text. Each takes some forty times its three bytes in memory.
JSON_CONTAINERS = 2_000_000
# Values in a YAML document once its aliases are expanded.
YAML_VALUES = 2_000_000
# How many times its own size a gzip file may unpack to, once past DOCUMENT_BYTES.
GZIP_RATIO = 200
# Characters in an output that is parsed for its vouched fields. A longer one is all content.
VOUCHED_OUTPUT = MEGABYTE
# Characters in a text that a live guard gives to a detector. A longer one scores 1.
DETECTOR_TEXT = MEGABYTE
# A request to the service.
BODY_BYTES = 8 * MEGABYTE
BODY_SECONDS = 30
# Characters in an id or a name that the service is sent.
NAME_LENGTH = 512

EACH_VALUES = 10_000
TRACKED_KEYS = 100_000
# The values that one yes covers in later calls, and the characters in which each is shown.
COVERS = 10
COVER_LENGTH = 250
# The ways, of calls that are running or have failed, in which one call is judged.
WAYS = 1_000
# How long a tracker with a shorter window waits for the end of a call that has an id.
OPEN_CALL_SECONDS = 3_600
INCLUDES = 100
PATTERNS = 1_000
JUDGES = 8
# Characters in a judge's text: of the question, of the call, and of what came before the call.
JUDGE_QUESTION = 4_000
JUDGE_CALL = 32_000
JUDGE_HISTORY = 32_000
# The combinations of answers that are tried to see whether a judge need be asked.
JUDGE_CASES = 256
# Requests to the model for one call, and requests of all calls that are past their time.
JUDGE_ASKS = 64
JUDGES_HUNG = 32
# Conversations, and shared trackers, that a process keeps in memory while nothing uses them.
CONVERSATIONS = 1_000
# Names by which a front end finds a conversation in the memory store.
INDEX_ENTRIES = 20_000
