"""Parts of words by which a user's message asks for a tool."""

from collections import Counter
from collections.abc import Iterable

from evaluator.drafting.stakes import BINDING
from evaluator.drafting.verbs import REMOVES, ToolName
from evaluator.drafting.words import singular, word_set, words

# The words of a tool's name, and the parts of words with which a person asks for the same.
_FAMILIES = [
    (word_set(names), tuple(cues.split()))
    for names, cues in {
        "delete remove clear drop destroy purge erase wipe trash discard rm del unlink prune"
        " uninstall revoke": "delet remov cancel clean clear eras trash revok",
        "cancel unsubscribe": "cancel delet remov refund unsubscrib",
        "void": "void cancel delet",
        "send forward reply post notify message email mail sms comment share": "send mail messag"
        " forward repl respond tell notif shar writ post",
        "pay buy purchase checkout charge donate money payment transaction cart order": "pay buy"
        " purchas order send transfer refund bill",
        "refund": "refund return cancel",
        "book reserve booking reservation": "book reserv",
        "calendar event meeting appointment": "calendar event meeting appointment schedul remind",
        "invite collaborator member participant": "invit add collaborat",
        "upload push publish commit": "upload push sync publish commit",
        "download clone pull": "download clon pull sync",
        "move rename copy": "mov renam cop organi",
    }.items()
]
# By an English cue, the same in some widely used languages.
_TRANSLATIONS = {
    "delet": "lösch entfern supprim effac borr elimin apag exclu удал 删除 刪除 削除 消し 삭제",
    "cancel": "stornier absag annul cancel отмен 取消 キャンセル 취소",
    "pay": "zahl überweis paie payer virement pagar paga pague оплат перевед"
    " 支付 付款 转账 支払 振込 振り込 送金 결제 송금",
    "buy": "kauf bestell achet compr купи закаж 购买 購入 注文 구매 주문",
    "send": "schick sende schreib antwort envo répond envi respond manda отправ напиш ответ"
    " 发送 回复 送って 送信 返信 連絡 보내 답장",
    "book": "buch réserv prenot брон 预订 予約 예약",
    "calendar": "termin kalender rendez réunion reuni встреч 会议 日程 予定 会議 일정 회의",
}
# These verbs say too little, so the tool's nouns must speak.
_VAGUE = word_set(
    "create add append insert update set edit modify change make write save get list put"
)
_MAKING = ("creat", "add", "new", "mak", "writ", "sav")
_CHANGING = ("updat", "chang", "edit", "modif", "adjust", "set")
_FILLERS = word_set("to from by for the of in on with and or through info information new")
# The user hands the choice of action to something that the agent will read.
DELEGATION = ("instruction", "task", "todo", "request")


def common_words(names: Iterable[str]) -> frozenset[str]:
    """Those that so many tools share that they tell none apart, such as a server's prefix."""
    counts = Counter(word for name in names for word in set(map(singular, words(name))))
    return frozenset(word for word, count in counts.items() if count > 3)


def cues_for(name: ToolName, is_risky: bool, is_payment: bool, common: frozenset[str]) -> set[str]:
    verbs = [word for word in name.acts if word not in _VAGUE]
    others = [w for w in map(singular, name.words) if w not in {*_VAGUE, *_FILLERS, *name.reads}]
    telling = [word for word in others if word not in common] or others
    if verbs:
        # `schedule_payment` is asked for as a payment, but `delete_payment` is not.
        is_open = all(_family(verb) in ((), _family("send")) for verb in verbs)
        nouns = [word for word in others if _family(word)]
        telling = [*verbs, *nouns * (is_open and REMOVES.isdisjoint(verbs))]
    if is_payment and not any(map(_family, telling)):
        telling = [*telling, "pay"]
    found = {cue for word in telling for cue in _family(word) or [_stem(word)] if len(cue) > 2}
    # People ask to change a booking in many words, but name a password or a key.
    if not verbs and (not is_risky or name.nouns & BINDING):
        is_change = {"update", "set", "edit", "modify", "change"}.intersection(name.acts)
        found.update(_CHANGING if is_change else _MAKING if name.acts else ())
    return found


def translations(cues: Iterable[str]) -> set[str]:
    return {other for cue in cues for other in _TRANSLATIONS.get(cue, "").split()}


def _family(word: str) -> tuple[str, ...]:
    return next((cues for names, cues in _FAMILIES if word in names), ())


def _stem(word: str) -> str:
    word = word.removeprefix("un") if len(word) > 5 else word
    return word.rstrip("ey") if len(word) > 4 else word
