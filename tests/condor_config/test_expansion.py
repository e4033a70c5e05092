"""poolbot's reader of configuration text must agree with HTCondor's."""

import random
import subprocess

import pytest

from poolbot.condor_config import read_config
from poolbot.condor_config.defaults import DEFAULTS, STAND_INS
from poolbot.condor_config.table import BUILT_IN, Definition
from poolbot.condor_config.templates import TEMPLATES, WITHOUT_POLICY
from poolbot_sandbox.release import find_release

pytestmark = pytest.mark.slow

WITHOUT_DEFAULT = """RANK MaxJobRetirementTime WANT_HOLD WANT_HOLD_REASON WANT_HOLD_SUBCODE ALLOW_PSLOT_PREEMPTION DAY
    SYSTEM_PERIODIC_HOLD SYSTEM_PERIODIC_RELEASE SYSTEM_PERIODIC_REMOVE SYSTEM_PERIODIC_VACATE ActivationTimer
    SYSTEM_PERIODIC_REMOVE_NAMES PREEMPTION_REQUIREMENTS_STABLE PREEMPTION_RANK_STABLE DEFRAG_SCHEDULE"""
POLICY = [name for name in DEFAULTS if "." not in name] + WITHOUT_DEFAULT.split()

SAMPLES = {
    "defaults": "",
    "continuations": "A = one \\\n   two\\\nthree\nB = x \\\n# gone \\\n y\n# no \\\nC = 1 \\\n\nD = 2 # kept\n",
    "comment ends a continuation": "A = one \\\n# remark\nB = 2\nC = end \\\n",
    "blocks": "A = 0\nA @=end\n  $(A) +\n\n  # gone\n  if $(B) \\\n  x\n@end\nB = 7\n",
    "self-reference": "start = $(START) && a\nStart = ($(start)) || b\nN = $(N) x\nM = $(M:4) + 1\nL = $(L:$(N))\n",
    "prefixes": "A = 1\nSTARTD.A = $(A) 2\nA = $(A) 3\nB = <$(A)>\nstartd.START = $(START) && x\nSCHEDD.B = 9\n",
    "spelling": "START = TRUE\nKILL = true\nKILL = FALSE\nSUSPEND = FALSE\nSUSPEND = false\nSTARTD.PREEMPT = FALSE\n",
    "the host has the last word": "DETECTED_CPUS = 99\nHOSTNAME = other\nFULL_HOSTNAME = other\nUID_DOMAIN =\n",
    "late binding": "A = $(B)\nB = 1\nB = 2\nMINUTE = 61\nEMPTY =\nPREEMPT =\n",
    "fallbacks": "E =\nN = $(X)\nA = $(X:5) $(E:6) $(N:7) $(X:$(HOUR)) $(X:a, b) $(X:f(1+2)) $(X:$(Y:8)) $(X:)\n",
    "not macros": "A = $(JobStatus != 3) $$(Cpus) $$([1+$(HOUR)]) $(X:-1) $(X:1*2) $FOO(1) $X $(DOLLAR)(HOUR) $(\n",
    "computed names": "W = HOUR\nA = $($(W)) $(MIN$(U))\nU = UTE\nK_$(W) = 5\n",
    "appending": "A = a\nA += b\nB += c\nA +,= d\nSTART +&&= x\nDAEMON_LIST += DEFRAG\n",
    "odd lines": "[section]\nA : 1\nB extra = 2\nC == 3\nwarning : careful\n",
    "numbers": "N = 7 / 2.0\nA = $INT(N) $REAL(N) $INT(N,%04d) $REAL(N,%.2f) $INT(2*3) $REAL(HOUR) $EVAL(1+2) $EVAL(N)\n",
    "strings": 'S = abcdef\nL = x, y\nQ = strcat("a", "b")\n'
    "A = $SUBSTR(S,2) $SUBSTR(S,-3,2) $SUBSTR(S,1,-1) $CHOICE(1,L) $CHOICE(0,p,q) $STRING(Q) $STRING(S) $EVAL(Q)\n",
    "branches": "if false\nA = 1\nelif defined HOUR\nif 0\nA = 2\nelse\nA = 3\nendif\nelif true\nA = 4\nelse\nA = 5\nendif\n",
    "several templates": "use role : Submit, Execute CentralManager\n@use POLICY:Preempt_If(A) Preempt_If(B)\nA = a\nB = b\n",
    "templates stack": "PREEMPT =\nWANT_SUSPEND =\nuse POLICY : Hold_If_Memory_Exceeded, Hold_If_Cpus_Exceeded\n",
    "fragments are kept": "use FEATURE : Policy_Expr_Fragments\nCpuIdle = mine\nuse POLICY : Desktop\n",
    "slots": "use FEATURE : PartitionableSlot(2, cpus=4, memory=50%) StaticSlots(3, 2, cpus=1)\n",
    "working hours": "use POLICY : Desktop_Idle(9, 16.5, 2, 6)\n",
    "arguments": "use POLICY : Limit_Job_Runtimes(2 * $(HOUR))\nuse FEATURE : Remote_Config(A, B)\n",
}
CONDITIONS = """true|No|0.0|-2|!1|! $(X)|$(X)|$(HOUR)|$(IsStartd)|defined X|defined $(X)|defined $(HOUR)|defined START
|defined STARTD_ATTRS|!defined RANK|version > 8.8|version >= 25.14|version > 25.14|version == 25.14.1|version != 25.14
|version < 25.14.2|version <= 9.0.1|defined use POLICY:Desktop""".replace("\n", "").split("|")
SAMPLES["conditions"] = "".join(
    f"if {condition}\nC{n} = yes\nelse\nC{n} = no\nendif\n" for n, condition in enumerate(CONDITIONS)
)
ARGUMENTS = {"POLICY:PREEMPT_IF": "(Big)", "POLICY:WANT_HOLD_IF": "(Big, 7, too big, by far)"}
SAMPLES |= {name: f"Big = x > 1\nuse {name}{ARGUMENTS.get(name, '')}\n" for name in TEMPLATES}


@pytest.fixture
def config_val(tmp_path):
    program = find_release("25").program("condor_config_val")

    def run(text, *arguments):
        (tmp_path / "config").write_text(text)
        environment = {"CONDOR_CONFIG": str(tmp_path / "config")}
        return subprocess.run([program, *arguments], env=environment, capture_output=True, text=True, timeout=20)

    return run


def real_values(config_val, text, names, daemon):
    # An undefined name prints nothing, so a marker keeps the answers apart.
    arguments = [argument for name in names for argument in (name, "MARKER")]
    printed = config_val(text + "\nMARKER = ----\n", "-subsystem", daemon or "TOOL", *arguments).stdout
    return {name: " ".join(value.split()) for name, value in zip(names, printed.split("----\n")[:-1], strict=True)}


@pytest.mark.parametrize("daemon", ["", "STARTD"])
@pytest.mark.parametrize("sample", SAMPLES)
def test_values_are_those_of_condor_config_val(config_val, monkeypatch, sample, daemon):
    for name, detected in real_values(config_val, "", STAND_INS, daemon).items():
        monkeypatch.setitem(BUILT_IN, name, Definition.of(detected))
    config = read_config([("sample", SAMPLES[sample])])
    assert config.notes == []
    names = sorted({*POLICY, *(item.name for item in config.assignments)})
    ours = {name: " ".join(config.value(name, daemon).text.split()) for name in names}
    theirs = real_values(config_val, SAMPLES[sample], names, daemon)
    assert {name: (ours[name], theirs[name]) for name in names if ours[name] != theirs[name]} == {}


def generated(chance):
    """A name refers only to itself and to those before it, since HTCondor hangs on a cycle."""
    names = ["A", "B", "C", "START", "PREEMPT"]

    def value(known):
        name = chance.choice(known)
        words = ["x > 1", "(y)", '"s # t"', "7", "$(HOUR)", "$(NONE)", "$(NONE:d)", "$$(Z)", "$(DOLLAR)", "$INT(HOUR)"]
        chosen = chance.choices(
            [*words, f"$({name})", f"$({name.lower()})", f"$({name}:3)"], [1] * 10 + [4] * 3, k=chance.randint(0, 3)
        )
        return chance.choice([" ", " && ", " \\\n   ", "\\\n# gone \\\n"]).join(chosen)

    def statement(depth):
        index, kind = chance.randrange(len(names)), chance.random()
        name = chance.choice(["", "", "", "STARTD.", "schedd."]) + chance.choice([str, str.lower])(names[index])
        if kind < 0.15 and depth < 2:
            tests = ["defined B", "! defined C", "version > 9.0", "false", "$(IsStartd)", "defined $(NONE)"]
            words = [f"if {chance.choice(tests)}", f"elif {chance.choice(tests)}", "else"][: chance.randint(1, 3)]
            return "\n".join(f"{word}\n{statement(depth + 1)}" for word in words) + "\nendif"
        if kind < 0.25:
            return chance.choice(["use POLICY : Preempt_If(B)", "use policy:Hold_If_Memory_Exceeded", "# A = 1", ""])
        if kind < 0.3:
            return f"{name} @=end\n{value(names[: index + 1])}\n  more\n@end"
        return f"{name}{chance.choice([' = ', '=', '\t=  ', ' = ', ' += '])}{value(names[: index + 1])}"

    return names, chance.choice(["\n", "\r\n"]).join("\n".join(statement(0) for _ in range(14)).split("\n")) + "\n"


@pytest.mark.parametrize("seed", range(4))
def test_generated_files_are_read_as_condor_config_val_reads_them(config_val, seed):
    chance = random.Random(seed)
    for _ in range(40):
        names, text = generated(chance)
        config, daemon = read_config([("generated", text)]), chance.choice(["", "STARTD"])
        ours = {name: " ".join(config.value(name, daemon).text.split()) for name in names}
        assert ours == real_values(config_val, text, names, daemon), (daemon, text)


def test_the_known_templates_are_those_that_htcondor_offers(config_val):
    offered = {
        f"{category}:{name.upper()}"
        for category in ("ROLE", "POLICY", "FEATURE")
        for name in config_val("", "use", category).stdout.split()[3:]
    }
    assert offered == {*TEMPLATES, *WITHOUT_POLICY}


@pytest.mark.parametrize(
    "text",
    [
        "just words",
        "A-B = 1",
        "A+=1",
        "if true",
        "endif",
        "if true\nelse\nelse\nendif",
        "if 1 > 0\nendif",
        "if\nendif",
        "A @=end\nx",
        "error : stop",
        "use POLICY : Preempt_If",
        "use POLICY : Want_Hold_If(A)",
    ],
)
def test_what_is_called_a_syntax_error_is_refused(config_val, text):
    assert [note.kind for note in read_config([("sample", text + "\n")]).notes] == ["syntax"]
    assert config_val(text + "\n", "HOUR").returncode != 0
