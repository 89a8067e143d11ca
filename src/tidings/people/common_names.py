"""Names that are common everywhere. A store with few people cannot learn that from its own counts."""

from itertools import permutations

_SHORT_FORMS = """
    aleksandr:alex aleksandr:alexander alexander:sasha
    andrew:drew andrew:andy anthony:tony charles:charlie charles:chuck david:dave dmitry:dima
    edward:ed edward:ted elizabeth:beth elizabeth:liz henry:harry jacob:jake james:jamie james:jim james:jimmy john:jack
    john:johnny joseph:joe katherine:kate katherine:katie lawrence:larry margaret:maggie michael:mike mikhail:misha
    nicholas:nick nicolas:nick richard:dick richard:rick robert:bob robert:bobby stephen:steve theodore:ted
    thomas:tom thomas:tommy william:bill william:billy
"""
_GIVEN = """
    aaron abhishek adam aditya adrian ahmed akash alan albert alberto alejandro alessandro alex alexander alexandre
    alexey ali alice aman amit amy ana andre andrea andreas andrei andrew andrey andy ankit ann anna anne anthony
    antoine anton antonio arjun arthur ashish ayush ben benjamin bill bob brad brandon brian bruce bruno carl carlos
    carol charles charlie chris christian christoph christopher colin craig dan daniel dave david deepak denis dennis
    diego dmitry dominik doug eduardo edward elena elizabeth emily emma eric erik ethan eugene evan fabian felipe felix
    fernando florian francesco francisco frank fred gabriel gary gaurav george greg guillaume hans harry harsh henry
    hugo ian igor ilya ivan jack jacob jake jakub james jan jane jason javier jay jean jeff jennifer jens jeremy jesse
    jessica jim joao joe joel johan johannes john jon jonas jonathan jordan jorge jose joseph josh joshua juan julia
    julian julien jun justin kai karl kate keith ken kevin kyle lars laura leo li lisa lucas luis lukas luke manuel marc
    marcel marco marcus maria mario marius mark markus martin mary mateusz matt matteo matthew matthias max maxim
    michael michal michel miguel mike mohamed mohammad mohit muhammad nathan neil nick nicolas nikhil nikita nikolay
    oliver olivier omar oscar pablo pascal patrick paul pavel pedro pete peter phil philip philipp pierre piotr pranav
    priya rafael rahul raj ralph ricardo richard rick rob robert roberto robin rodrigo roger rohan rohit roman ryan sam
    samuel sara sarah scott sean sebastian sergey sergio shubham simon stefan stephan stephen steve steven sven ted
    thomas tim timothy tobias todd tom tomas tony tyler victor vincent vladimir wei will william xin yang yu yuki zach
"""
_FAMILY = """
    agarwal ahmed ali brown chen choi garcia gonzalez gupta hernandez huang jain johnson jones khan kim kumar lee li
    lin liu lopez martinez mueller muller nguyen park patel rodriguez santos sato schmidt shah sharma silva singh
    smith sun suzuki tanaka tran verma wang williams wu xu yadav yang yu zhang zhao zhou zhu
"""

SHORT_FORMS = frozenset(pair for each in _SHORT_FORMS.split() for pair in permutations(each.split(":")))
FAMILY = frozenset(_FAMILY.split())
COMMON = frozenset(_GIVEN.split()) | FAMILY
