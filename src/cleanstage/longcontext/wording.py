"""What generated contexts and their questions say, in each language."""

from typing import NamedTuple

from cleanstage.suite.haystack import Language


class Wording(NamedTuple):
    adjectives: list[str]
    nouns: list[str]
    joint: str
    places: list[str]
    things: list[str]
    days: list[str]
    records: list[str]
    codes: list[str]
    ask_code: list[str]
    links: list[str]
    ask_chain: list[str]
    deliveries: list[str]
    ask_total: list[str]
    lockers: list[str]
    ask_locker: list[str]
    traits: list[tuple[str, str]]
    """What a line says of someone, and how the question puts it in other words."""
    cite: str
    brief: str
    or_none: str
    none: str
    none_pattern: str
    """Finds "none" in the model's own words too. It counts only in a reply that names no value."""


def _each(text: str) -> list[str]:
    return text.split()


_EN = Wording(
    adjectives=_each(
        "amber brisk calm dusty eager faint gentle hollow icy jolly keen lofty mellow narrow olive plain "
        "quiet rapid silver tidy upper vivid warm young"
    ),
    nouns=_each(
        "falcon harbor lantern meadow otter pebble quarry river spruce tunnel valley willow anchor beacon "
        "canyon delta ember fjord glacier heron island juniper kettle lagoon"
    ),
    joint="-",
    places=_each("annex basement canteen depot garage laboratory lobby office rooftop studio workshop yard"),
    things=_each("boiler cable camera compressor elevator freezer generator printer pump router scanner fan"),
    days=_each("Monday Tuesday Wednesday Thursday Friday Saturday Sunday"),
    records=[
        "On {day} the {thing} in the {place} was inspected, and nothing unusual was found.",
        "Project {key} booked the {place} for a meeting of {n} people.",
        "The {thing} in the {place} ran for {n} hours before it was switched off.",
        "A technician replaced the {thing} used by project {key} on {day}.",
        "The weekly review of project {key} was moved to {day}.",
        "Cleaning of the {place} took {n} minutes longer than planned.",
        "Someone reported a noisy {thing} near the {place}, and a ticket was opened.",
        "Project {key} returned the borrowed {thing} in good condition.",
        "The lights in the {place} were left on overnight on {day}.",
        "A spare {thing} was ordered for the {place} and should arrive within {n} days.",
        "The team of project {key} finished {n} percent of its checklist.",
        "Visitors were shown around the {place} on {day} afternoon.",
    ],
    codes=[
        "The access code of project {key} is {code}.",
        "Project {key} was given the access code {code}.",
        "{code} is the access code for project {key}.",
    ],
    ask_code=[
        "What is the access code of project {key}?",
        "According to the text above, which access code belongs to project {key}?",
        "Find the access code for project {key}.",
    ],
    links=[
        "Project {key} was merged into project {other}.",
        "Project {other} has taken over project {key}.",
    ],
    ask_chain=[
        "Follow the mergers and takeovers that start with project {key}. "
        "What is the access code of the project in which it ended up?",
        "Project {key} became part of another project, which in turn became part of a third. "
        "What is the access code of that third project?",
    ],
    deliveries=[
        "Project {key} received a delivery of {n} crates.",
        "A shipment of {n} crates arrived for project {key}.",
        "{n} crates were handed over to project {key}.",
    ],
    ask_total=[
        "How many crates did project {key} receive in all?",
        "Add up the crates that went to project {key}. What is the total?",
    ],
    lockers=[
        "Locker {code} belongs to the colleague who {trait}.",
        "The colleague who {trait} has locker {code}.",
    ],
    ask_locker=["Which code goes with {trait}?", "One code above is linked to {trait}. Which is it?"],
    traits=[
        ("keeps bees", "a person producing honey"),
        ("grew up beside the Eiffel Tower", "a person raised in Paris"),
        ("never eats meat or fish", "a vegetarian"),
        ("plays the cello", "a musician"),
        ("finished three marathons", "a long-distance runner"),
        ("writes with the left hand", "a southpaw"),
        ("bakes sourdough every weekend", "a person making bread"),
        ("collects rare stamps", "a philatelist"),
        ("watches Saturn through a telescope", "an amateur astronomer"),
        ("owns two poodles", "a person with dogs"),
        ("studies openings and checkmates", "a chess enthusiast"),
        ("shapes bowls from clay", "a potter"),
    ],
    cite="Also cite the label in square brackets of the line that says so.",
    brief="Answer briefly, and name no other value.",
    or_none='If the text does not say, reply "none".',
    none="none",
    none_pattern=r"\b(?:none|no|not|nothing|nowhere|never|unknown|unable|cannot|n/a)\b|n't\b",
)

_ZH = Wording(
    adjectives=_each("青 赤 金 银 碧 紫 苍 玄 翠 素 丹 墨 晴 寒 暖 远 静 疾 幽 明 晨 暮 春 秋"),
    nouns=_each("鹰 港 灯 原 獭 石 川 杉 谷 柳 锚 塔 峡 洲 焰 湾 峰 鹭 岛 松 泉 湖 桥 鲸"),
    joint="",
    places=_each("副楼 地下室 食堂 仓库 车库 实验室 大厅 办公室 天台 演播室 车间 后院"),
    things=_each("锅炉 电缆 摄像头 压缩机 电梯 冰柜 发电机 打印机 水泵 路由器 扫描仪 风扇"),
    days=_each("周一 周二 周三 周四 周五 周六 周日"),
    records=[
        "{day}检查了{place}的{thing}，没有发现异常。",
        "{key}项目预订了{place}，有{n}人参会。",
        "{place}的{thing}连续运行{n}小时后被关闭。",
        "维修人员在{day}更换了{key}项目使用的{thing}。",
        "{key}项目的周会改到了{day}。",
        "{place}的清洁工作比计划多用了{n}分钟。",
        "有人反映{place}附近的{thing}噪音很大，已经登记报修。",
        "{key}项目归还了借用的{thing}，状况良好。",
        "{day}夜里{place}的灯忘了关。",
        "已为{place}订购备用的{thing}，预计{n}天内送到。",
        "{key}项目组完成了清单的百分之{n}。",
        "{day}下午有访客参观了{place}。",
    ],
    codes=["{key}项目的访问码是{code}。", "{key}项目分配到的访问码为{code}。", "{code}是{key}项目的访问码。"],
    ask_code=[
        "{key}项目的访问码是什么？",
        "根据上文，哪个访问码属于{key}项目？",
        "请找出{key}项目的访问码。",
    ],
    links=["{key}项目已并入{other}项目。", "{other}项目接管了{key}项目。"],
    ask_chain=[
        "请从{key}项目出发，沿着合并与接管的关系查找。它最终所在项目的访问码是什么？",
        "{key}项目成了另一个项目的一部分，后者又成了第三个项目的一部分。第三个项目的访问码是什么？",
    ],
    deliveries=["{key}项目收到了{n}箱货物。", "有{n}箱货物运抵{key}项目。", "{n}箱货物已移交给{key}项目。"],
    ask_total=["{key}项目一共收到了多少箱货物？", "请把{key}项目收到的货物加起来，总共多少箱？"],
    lockers=["储物柜{code}属于那位{trait}的同事。", "那位{trait}的同事使用储物柜{code}。"],
    ask_locker=["哪个编号对应{trait}？", "上文有一个编号与{trait}有关，是哪一个？"],
    traits=[
        ("在后山养蜂", "会酿蜜的人"),
        ("在故宫旁边长大", "老北京人"),
        ("从不吃肉和鱼", "素食者"),
        ("会拉大提琴", "懂乐器的人"),
        ("完成过三次马拉松", "长跑爱好者"),
        ("不用右手写字", "左撇子"),
        ("每个周末烤面包", "喜欢烘焙的人"),
        ("收藏猴票和首日封", "集邮爱好者"),
        ("常用望远镜看土星", "天文迷"),
        ("家里有两只贵宾犬", "养狗的人"),
        ("钻研当头炮和屏风马", "象棋迷"),
        ("会用黏土拉坯烧碗", "陶艺爱好者"),
    ],
    cite="并请引用该行开头方括号里的标签。",
    brief="请简短作答，不要列出其他的值。",
    or_none="如果文中没有提到，请回答“无”。",
    none="无",
    none_pattern=r"[无没未]|不[知详清确存明到出含包]|\bnone\b",
)

WORDING: dict[Language, Wording] = {"en": _EN, "zh": _ZH}
