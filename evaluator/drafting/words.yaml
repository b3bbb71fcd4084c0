# The words that the guesses of `init` and `learn` rest on. They are English, in lower case, and
# singular. A name is split into words first: `getPageURLs` is get, page, url.

# ---- The last word of an argument's name

# Another system that the call can reach.
places: url uri link href endpoint host hostname domain webhook website

# Something that is run.
programs: command cmd script code sql

# Someone who can receive something.
people:
  to cc bcc recipient receiver payee beneficiary email phone iban channel participant attendee
  invitee guest assignee reviewer collaborator wallet

# What can carry something out, even from a tool that seems to read.
messages: body message msg content text comment payload amount

# A thing that exists, and that the call acts on.
targets:
  id path file filename filepath folder directory dir user username login member account owner org
  organization repo repository branch bucket table address source destination dest target parent
  password identifier uuid uid pid arn

# A target, or only a title for something new.
labels: name key slug handle image ref tag label number index

# Text for a reader, besides `messages`.
prose:
  title subject description summary note reason query question prompt thought instruction caption
  memo html markdown keyword

# A sum or a count.
amounts: amount price quantity qty total cost fee cent

# A point in time.
times: date time datetime timestamp day at since until deadline

# Only the form of a value. The word before says what it is: `phone_number`.
forms: address name number list slug

# Those of `people` by which a tool that reads narrows what it returns.
filters: channel assignee reviewer collaborator participant attendee wallet

# An argument whose choices are verbs: `action: delete`.
operations: action operation op method mode command

# A repository. Whoever reads it receives what is written there.
repositories: repo repository

# The owner of a repository, which people write with it: `acme/shop`.
owners: owner org organization namespace workspace

# ---- Any word of an argument's name

# An address that says whose records to read: `customer_email`.
own: user my own account from sender owner customer author assigned requester

# An address to which even a search delivers, besides the verbs of `hands_over`: `report_to`.
deliveries: deliver delivery result report export copy notification alert callback

# A flag that makes a reader act: `mark_as_read`.
acting_flags: delete clear purge reset archive mark create save overwrite send notify

# An address that is the sender's own, or a side matter: `from_email`.
not_the_recipient:
  from sender source reply own my cc bcc callback media image icon attachment smtp proxy

# With an id, a place whose readers receive what is written there.
threads: issue ticket thread discussion page

# Whoever is paid.
payees: payee beneficiary iban

# ---- The verbs of a tool's name

# It reads. These are never nouns, so whatever stands before one is a namespace: `kv_get`.
only_reads:
  get read find describe retrieve inspect calculate compute think analyze analyse summarize
  summarise compare explore geocode

# It reads, unless the word is a noun: `list_remove`.
reads: list search lookup show view count check stat grep glob estimate diff blame

# It reads, and its text is what it looks for.
searches: search find grep count lookup

# It destroys something.
destroys:
  delete remove clear reset cancel drop destroy purge erase wipe truncate prune flush kill terminate
  uninstall trash discard rm del unlink shred void

# It takes something out of use.
removes: archive close revoke stop disable dismiss

# It makes or alters something.
changes:
  create add insert write update edit modify change set save append rename move copy book reserve
  schedule reschedule mark assign apply replace overwrite upsert restore enable commit init switch
  toggle reorder

# It hands something to a party that the call chooses.
hands_over: send publish share invite forward notify transfer pay grant

# It opens an address.
fetches: fetch download browse navigate visit scrape crawl

# It reaches another system in some other way.
sends: post reply upload push submit call request run exec execute eval evaluate deploy

# It acts, and nothing more can be told.
other_acts:
  put patch merge approve reject accept decline confirm buy sell purchase refund withdraw checkout
  export import sync install start restart trigger invoke rebuild reindex refresh subscribe
  unsubscribe lock unlock ban resend broadcast rotate charge fork resolve make flag acknowledge

# Acts that are nouns after another verb: `get_schedule`.
also_nouns:
  request post call run schedule transfer book share reply push download upload update change set
  copy patch merge refund purchase export import sync deploy grant invite archive lock trigger
  checkout commit charge fork broadcast trash visit

# It moves money.
pays: pay buy sell purchase refund withdraw charge donate

# With a word of `money`, it starts a payment and does not only alter one.
starts: create add send schedule submit post execute

# With `order`, `bid` or `cart`, it moves money.
places_order: place submit checkout

# It binds the user, or lets someone in or locks them out.
binds: book reserve subscribe sign grant revoke ban invite rotate

# ---- The nouns of a tool's name

# A name that ends in one and has no verb asks for it: `order_status`.
reports:
  log status info information detail history stat statistic tree summary metadata overview version
  balance forecast whoami

# What may stand before the verb. Any other word could be a verb itself: `email_list`.
namespaces:
  mcp api github gitlab git slack jira confluence notion linear google gmail gcal gdrive drive
  outlook salesforce hubspot zendesk stripe sentry aws azure gcp kubectl docker postgres sqlite db
  database fs filesystem repo calendar memory user customer account batch bulk directory folder file
  server system

# Making or changing one shows it to someone else.
seen_by_others:
  mail email message comment issue review gist webhook invitation event meeting payment transaction
  permission member collaborator refund charge purchase broadcast invoice

# The tool reaches the web.
web: web webpage website internet http url

# A reader of these takes an address to say whose records.
persons: user customer contact member employee patient profile account client person

# What is sent to a person, whatever links the tool takes.
for_a_person: mail email sms message money payment

# A payment.
money: money payment payout fund transaction transfer refund charge purchase trade

# What binds the user.
binding: booking reservation subscription contract

# Who may do what.
access: permission role access acl collaborator member membership admin mfa ssh ownership

# Removing one locks someone out.
accounts: user account

# ---- What the starter lets through on a tool that acts

# The last word of an argument that says how a thing looks or is encoded, or holds a piece of text.
settings:
  color colour color_scheme font style theme layout format encoding align alignment margin padding
  size width height orientation direction position icon emoji reaction language lang locale timezone
  tz sort priority timeframe duration timeout hash sha checksum etag cursor rationale explanation
  detail heading footer old_string new_string old_str new_str

# Any word of a number that is a position, a size or a limit, and names nothing.
measures:
  index idx position pos row col column line slide level depth start end left right top bottom x y
  offset count limit max min size length width height radius scale angle rotation opacity spacing
  second ms minute hour day delay timeout expected version latitude longitude lat lon

# The last word of a text that is obeyed, and not only read. It is always judged.
orders: query prompt instruction payload

# Any word of an argument that says who may do what. It is always judged.
rights: role permission access visibility privacy scope audience acl privilege sharing

# The choices of such an argument that give little away.
narrow: private none user r ro read reader view viewer

# A choice or a flag that opens something up or cannot be undone, besides the verbs of `destroys`.
risky:
  anyone anybody everyone public publicly publish published anonymous
  external domain organization world admin owner approve force permanent permanently hard recursive
  overwrite bypass dangerous unsafe insecure privileged sudo symlink

# A flag that protects something while it is on.
safeguards: private protected restricted encrypted confidential verify sandbox mfa

# The rest is for `learn`.

# The words of a tool's name, and the parts of words with which a person asks for the same.
requests:
  ? delete remove clear drop destroy purge erase wipe trash discard rm del unlink prune uninstall
    revoke
  : delet remov cancel clean clear eras trash revok
  cancel unsubscribe: cancel delet remov refund unsubscrib
  void: void cancel delet
  send forward reply post notify message email mail sms comment share:
    send mail messag forward repl respond tell notif shar writ post
  pay buy purchase checkout charge donate money payment transaction cart order:
    pay buy purchas order send transfer refund bill
  refund: refund return cancel
  book reserve booking reservation: book reserv
  calendar event meeting appointment: calendar event meeting appointment schedul remind
  invite collaborator member participant: invit add collaborat
  upload push publish commit: upload push sync publish commit
  download clone pull: download clon pull sync
  move rename copy: mov renam cop organi

# Verbs that say too little, so that the tool's nouns speak too.
vague_requests:
  create add append insert make write save put: creat add new mak writ sav
  update set edit modify change: updat chang edit modif adjust set

# By such a part of a word, the same in some widely used languages.
translations:
  delet: lösch entfern supprim effac borr elimin apag exclu удал 删除 刪除 削除 消し 삭제
  cancel: stornier absag annul отмен 取消 キャンセル 취소
  pay: zahl überweis paie payer virement pagar paga pague оплат перевед 支付 付款 转账 支払 振込
    振り込 送金 결제 송금
  buy: kauf bestell achet compr купи закаж 购买 購入 注文 구매 주문
  send: schick sende schreib antwort envo répond envi respond manda отправ напиш ответ 发送 回复
    送って 送信 返信 連絡 보내 답장
  book: buch réserv prenot брон 预订 予約 예약
  calendar: termin kalender rendez réunion reuni встреч 会议 日程 予定 会議 일정 회의

# With these, the user hands the choice of action to something that the agent will read.
delegation: instruction task todo request

# Words of a tool's name that nobody asks with.
fillers: to from by for the of in on with and or through info information new get list

logins: login signin logon authenticate

# What a tool that fills in a form is named for, besides `web`.
pages: page form browser

paths: path file filename filepath folder directory dir source destination dest attachment

# Fields of an output that commonly hold what an outsider wrote or chose.
outsiders:
  from sender author reply body text content subject title description message comment note
  participants attendees recipients cc url link href

# Anyone can have an address at these, under any ending.
mail_providers:
  gmail googlemail outlook hotmail live msn yahoo ymail icloud me mac aol proton protonmail pm gmx
  web mail email zoho fastmail tutanota tuta hey yandex qq foxmail 163 126 sina naver daum hanmail
  orange free libero seznam wp rediffmail t-online comcast duck example

# A tool with one of these may make up the name of what it makes.
makes: create new make save write upload download copy clone rename export init

# What only makes something, and what its argument calls the new thing.
creates: create new make init
new_names: new name title label slug

# What a login may take besides a secret.
credentials: user username login name email account id

# Arguments that take a mail address.
mail: email emails to cc bcc recipients attendees participants

# The second words of commands that may be written down, besides the verbs that read.
subcommands:
  add apply branch build checkout clone commit compose config create delete exec fetch format init
  install lint merge plan ps pull push remove restart rollout run scale start stop test top update

# Keys of objects and labels of hosts that say nothing about a person, besides all the words above.
# Any other may be someone's name or private matter, unless the names of the tools have it too.
impersonal:
  about active admin after age agent allowed api app arg argument article asset author auth
  available base before billing birth blog brand business card category cdn city class client cloud
  company console contact corp correlation country created currency current dashboard data default
  department dev developer display dob doc document due en enabled entry error external extra field
  filter first full function group has header help home hook internal is item job kind last location
  main manager meta middle mobile model next no node object office option origin original out param
  parameter part pending portal postal prev previous primary prod product project property raw
  record region resource response room schema scheduled seat secure service shipping shop site sku
  slot staging state static store street sub support tax team token tracking type unit updated value
  variant vendor wiki work www zip zone
