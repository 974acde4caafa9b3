"""Classic groups: finding the coordinator, joining, syncing, staying and leaving."""

from frames import Error

from . import scenario
from .members import Member, admit, alone, describe_group, pair, subscription, wait_for_group

REBALANCING = Error.REBALANCE_IN_PROGRESS
UNKNOWN_MEMBER = Error.UNKNOWN_MEMBER_ID
INCONSISTENT = Error.INCONSISTENT_GROUP_PROTOCOL
FENCED = Error.FENCED_INSTANCE_ID


@scenario("FindCoordinator")
def the_broker_coordinates_every_group(s):
    s.ask("FindCoordinator", Key=s.name, CoordinatorKeys=[s.name, "another", ""])
    s.ask("FindCoordinator", Key="", CoordinatorKeys=[])


@scenario("FindCoordinator", since=1)
def an_unknown_kind_of_coordinator_is_refused(s):
    request = {"Key": s.name, "CoordinatorKeys": [s.name], "KeyType": 9}
    s.ask("FindCoordinator", expect=Error.INVALID_REQUEST, **request)


@scenario("JoinGroup", "SyncGroup", "Heartbeat", "LeaveGroup", "DescribeGroups")
def a_group_forms_grows_shrinks_and_empties(s):
    leader, follower = alone(s), Member(s, topics=["orders"])
    leader.heartbeat()
    describe_group(s)

    joining = follower.join()
    wait_for_group(s, "PreparingRebalance", 2)
    leader.heartbeat(REBALANCING)
    leader.sync(leader)(REBALANCING)
    leader.join()()
    joining()

    follower.heartbeat()
    describe_group(s)
    syncing = follower.sync()
    leader.sync(leader, follower)()
    syncing()
    follower.sync()()
    describe_group(s, IncludeAuthorizedOperations=True)

    leader.leave()
    describe_group(s)
    follower.heartbeat(REBALANCING)
    follower.join()()
    follower.leave()
    describe_group(s)
    Member(s).join()()


@scenario("JoinGroup")
def an_impossible_join_is_refused(s):
    Member(s).send_join(GroupId="")(Error.INVALID_GROUP_ID)
    Member(s).send_join(MemberId="stranger")(UNKNOWN_MEMBER)
    for timeout_ms in (999, 1_800_001):
        Member(s).send_join(SessionTimeoutMs=timeout_ms)(Error.INVALID_SESSION_TIMEOUT)
    Member(s, protocols=()).send_join()(INCONSISTENT)
    Member(s).send_join(ProtocolType="")(INCONSISTENT)
    member = alone(s)
    Member(s).send_join(MemberId="stranger")(UNKNOWN_MEMBER)
    Member(s, protocols=["sticky"]).send_join()(INCONSISTENT)
    Member(s).send_join(ProtocolType="connect")(INCONSISTENT)
    member.heartbeat()


@scenario("JoinGroup")
def members_vote_among_the_protocols_that_all_support(s):
    leader, second = pair(s, {"protocols": ("a", "b", "c")}, {"protocols": ("a", "c", "b")})
    admit(s, Member(s, protocols=("d", "c", "b")), leader, second)


@scenario("JoinGroup")
def only_the_leader_or_a_changed_member_starts_a_rebalance(s):
    leader, follower = pair(s)
    follower.join()()
    leader.heartbeat()
    for first, second in [(leader, follower), (follower, leader)]:
        if first is follower:
            follower.metadata = subscription("changed")
        joining = first.join()
        wait_for_group(s, "PreparingRebalance", 2)
        second.join()()
        joining()
        leader.join()()
        leader.sync(leader, follower)()


@scenario("JoinGroup", since=1)
def a_member_that_misses_the_rebalance_is_dropped(s):
    absent = Member(s, RebalanceTimeoutMs=1500)
    absent.join()()
    absent.sync(absent)()
    Member(s, RebalanceTimeoutMs=1).join()()
    absent.heartbeat(UNKNOWN_MEMBER)


@scenario("JoinGroup", versions=(0, 9))
def a_silent_member_is_dropped(s):
    silent = alone(s, SessionTimeoutMs=2000)
    wait_for_group(s, "Empty", 0)
    silent.heartbeat(UNKNOWN_MEMBER)
    Member(s).join()()


@scenario("JoinGroup", since=4)
def a_member_id_is_held_until_it_is_used_or_given_up(s):
    pending = Member(s)
    pending.send_join()(Error.MEMBER_ID_REQUIRED)
    describe_group(s)
    pending.heartbeat(UNKNOWN_MEMBER)
    pending.leave()
    pending.send_join()(UNKNOWN_MEMBER)


@scenario("JoinGroup", versions=(3, 9), settings="strict")
def a_new_group_waits_for_more_members_up_to_its_size(s):
    first = Member(s).join()
    wait_for_group(s, "PreparingRebalance", 1)
    second = Member(s).join()
    first()
    second()
    Member(s).send_join()(Error.GROUP_MAX_SIZE_REACHED)


@scenario("SyncGroup")
def a_member_left_out_of_the_assignment_gets_nothing(s):
    leader, follower = alone(s), Member(s)
    admit(s, follower, leader)
    leader.sync(leader)()
    follower.sync(follower)()


@scenario("SyncGroup")
def a_parked_sync_ends_when_a_rebalance_begins(s):
    leader, follower = alone(s), Member(s)
    admit(s, follower, leader)
    syncing = follower.sync()
    leader.leave()
    syncing(REBALANCING)


@scenario("SyncGroup", "Heartbeat")
def strangers_and_other_generations_are_refused(s):
    member = alone(s)
    for error, wrong in [
        (Error.ILLEGAL_GENERATION, {"GenerationId": 0}),
        (Error.ILLEGAL_GENERATION, {"GenerationId": 2}),
        (UNKNOWN_MEMBER, {"MemberId": "stranger"}),
        (UNKNOWN_MEMBER, {"GroupId": f"{s.name}-missing"}),
        (Error.INVALID_GROUP_ID, {"GroupId": ""}),
    ]:
        member.sync(**wrong)(error)
        member.heartbeat(error, **wrong)


@scenario("SyncGroup", since=5)
def a_sync_must_name_the_groups_protocol(s):
    member = alone(s)
    member.sync(ProtocolType=None, ProtocolName=None)(INCONSISTENT)
    member.sync(ProtocolType="connect")(INCONSISTENT)
    member.sync(ProtocolName="sticky")(INCONSISTENT)


@scenario("LeaveGroup")
def only_a_member_can_leave(s):
    Member(s).leave(UNKNOWN_MEMBER, MemberId="stranger")
    member = alone(s)
    member.leave(UNKNOWN_MEMBER, MemberId="stranger")
    request = {"GroupId": "", "MemberId": "stranger", "Members": [{"MemberId": "stranger"}]}
    s.ask("LeaveGroup", expect=Error.INVALID_GROUP_ID, **request)
    member.leave()
    member.leave(UNKNOWN_MEMBER)


@scenario("LeaveGroup", since=3)
def static_members_are_removed_by_their_instance_ids(s):
    leader, follower = pair(s, {"instance": "one"}, {"instance": "two"})
    leader.leave(FENCED, MemberId=follower.id)
    members = [{"GroupInstanceId": instance} for instance in ("one", "nobody", "two")]
    s.ask("LeaveGroup", expect=UNKNOWN_MEMBER, GroupId=s.name, Members=members)
    describe_group(s)


@scenario("JoinGroup", since=5)
def a_static_member_takes_over_its_slot_without_a_rebalance(s):
    for old in reversed(pair(s, {"instance": "one"}, {"instance": "two"})):
        new = Member(s, instance=old.instance)
        new.join()()
        new.sync()()
        new.heartbeat()
        old.heartbeat(FENCED)
        old.sync()(FENCED)
        old.join()(FENCED)
    describe_group(s)


@scenario("JoinGroup", since=5)
def a_static_member_with_another_protocol_starts_a_rebalance(s):
    alone(s, instance="one", protocols=("range", "sticky"))
    Member(s, instance="one", protocols=("sticky",)).join()()
    describe_group(s)


@scenario("JoinGroup", since=5)
def a_parked_static_member_is_fenced_by_its_successor(s):
    leader = alone(s)
    old = Member(s, instance="one").join()
    wait_for_group(s, "PreparingRebalance", 2)
    new = Member(s, instance="one").join()
    old(FENCED)
    leader.join()()
    new()


@scenario("DescribeGroups")
def an_unknown_group_is_dead_or_not_found(s):
    describe_group(s, Error.GROUP_ID_NOT_FOUND if s.version >= 6 else ())


@scenario("ListGroups")
def groups_are_listed_by_state_and_type(s):
    def list_own(**filters):
        reply = s.ask("ListGroups", **filters)
        reply["Groups"] = [group for group in reply["Groups"] if group["GroupId"] == s.name]

    member = alone(s)
    list_own()
    for states in (["Stable"], ["stable", "Empty"], ["Empty"], ["Asleep"]):
        list_own(StatesFilter=states)
    for types in (["classic"], ["Classic", "share"], ["consumer"]):
        list_own(TypesFilter=types)
    member.leave()
    list_own(StatesFilter=["Empty"])
