"""From a message to its card and reply."""

import pytest

from bot.rules.states import Hold, ReplyState
from engine import Category, EngineError, Kind, Message
from tests.support.server import Server, buttons, shown


async def test_an_attack_gets_a_card_and_then_a_reply_that_pings_nobody(server: Server) -> None:
    post = await server.say("Tabs are better.", server.bob)
    attack = await server.say("Only an idiot thinks so", reply_to=post)

    (card,), (reply,) = server.cards, server.replies()
    assert card.id < reply.id
    for part in ("#1 · Clear personal attack", attack.jump_url, attack.content, post.content, "“idiot”", reply.content):
        assert part in shown(card)
    assert reply.reference.message_id == attack.id
    assert buttons(reply) == ["This was a mistake"]
    sent = [request.json for request in server.env.http_requests if request.path.endswith("/messages")]
    assert [body["allowed_mentions"]["parse"] for body in sent] == [[], []]
    assert sent[1]["allowed_mentions"]["replied_user"] is False
    assert sent[0]["nonce"] != sent[1]["nonce"]
    assert server.engine.requests[0].message == Message(attack.content, post.content)


async def test_hate_gets_counterspeech(server: Server) -> None:
    await server.say("They are vermin, you idiot")
    assert "Clear hate" in shown(server.card)
    assert [request.kind for request in server.engine.requests] == [Kind.HATE]
    assert len(server.replies()) == 1


async def test_calm_talk_is_scored_once_and_leaves_no_trace(server: Server) -> None:
    post = await server.say("Lunch?", server.bob)
    await server.say("Yes please", reply_to=post)
    assert [(one.text, one.post) for one in server.engine.scored] == [("Lunch?", ""), ("Yes please", "Lunch?")]
    assert (server.log.history(), server.replies(), await server.incidents()) == ([], [], [])


async def test_nothing_is_scored_before_setup(new_server: Server) -> None:
    await new_server.say("idiot")
    assert new_server.engine.scored == []


async def test_bots_webhooks_and_the_private_log_are_not_scored(server: Server) -> None:
    await server.say("idiot", server.guild.add_member(server.env.create_user("other", bot=True)))
    await server.guild.create_webhook(server.general).send("idiot")
    await server.say("she called him an idiot", server.mod, server.log)
    assert server.engine.scored == []


@pytest.mark.parametrize(
    ("text", "hold", "reason"),
    [
        ("you are clueless", Hold.UNSURE, "only clear cases"),
        ("paid shill", Hold.BIAS_ONLY, "fair objection"),
        ("I will hurt you", Hold.RISK, "needs a person"),
        ("I will hurt you, idiot", Hold.RISK, "Possible threat"),
    ],
)
async def test_some_incidents_get_a_card_that_says_why_there_is_no_reply(
    server: Server, text: str, hold: Hold, reason: str
) -> None:
    await server.say(text)
    assert [incident.hold for incident in await server.incidents()] == [hold]
    assert reason in shown(server.card)
    assert server.engine.requests == server.replies() == []


async def test_objecting_to_abuse_is_not_answered_but_answering_yourself_is_no_excuse(server: Server) -> None:
    abuse = await server.say("They are vermin", server.bob)
    await server.say("Stop it, you idiot", reply_to=abuse)
    await server.say("and you are an idiot", server.bob, reply_to=abuse)
    assert [incident.hold for incident in await server.incidents()] == [None, Hold.PROVOKED, None]


async def test_sexual_content_about_a_minor_is_not_copied_into_the_log(server: Server) -> None:
    await server.say("something about underage people")
    assert "underage" not in shown(server.card)
    assert "underage" in shown(await server.press("Show text"))


async def test_a_mention_gets_chat_and_is_not_stored(server: Server) -> None:
    await server.say(f"{server.bot.user.mention}, how are you?")
    await server.say(f"hello {server.bot_role.mention}")
    await server.say(server.bot.user.mention)
    assert [request.message.text for request in server.engine.requests] == ["how are you?", "hello"]
    assert [reply.content[:6] for reply in server.replies()] == ["Calm c", "Calm c", "Hello!"]
    assert server.cards == await server.incidents() == []


async def test_parley_never_answers_a_reply_to_itself(server: Server) -> None:
    await server.say(f"{server.bot.user.mention} hi")
    (reply,) = server.replies()
    await server.say(f"{server.bot.user.mention} and you?", reply_to=reply)
    await server.say("idiot bot", reply_to=reply)
    assert server.replies() == [reply]
    assert len(server.cards) == 1


async def test_the_cap_on_one_member_holds_across_channels_and_restarts_and_then_lapses(server: Server) -> None:
    await server.command("settings caps", member=1)
    other = server.guild.create_text_channel("other")
    await server.say("idiot")
    await server.restart()
    await server.say("idiot", channel=other)
    await server.env.advance_time(3600)
    await server.say("idiot", channel=other)
    assert [incident.hold for incident in await server.incidents()] == [None, Hold.CAPPED, None]


async def test_chat_cannot_use_up_the_replies_that_attacks_need(server: Server) -> None:
    await server.command("settings caps", server=4, member=2)
    for author in (server.alice, server.alice, server.bob):
        await server.say(f"{server.bot.user.mention} hi", author)
    await server.say("idiot")
    assert [request.kind for request in server.engine.requests] == [Kind.CHAT, Kind.CHAT, Kind.AD_HOMINEM]


async def test_a_repeated_event_doubles_nothing(server: Server) -> None:
    for text in ("idiot", f"{server.bot.user.mention} hi"):
        message = await server.say(text)
        await server.run(lambda bot, message=message: bot.on_message(message))
    assert (len(server.cards), len(server.replies())) == (1, 2)


async def test_cards_keep_coming_while_a_reply_is_being_written(server: Server) -> None:
    gate = server.hold("reply")
    await server.say("idiot")
    await server.say("you are clueless", server.bob)
    assert len(server.cards) == 2
    assert "Writing…" in shown(server.cards[0])
    await server.release(gate)
    assert len(server.replies()) == 1


@pytest.mark.parametrize("event", ["dismiss", "delete", "edit", "pause", "observe", "wait"])
async def test_a_reply_is_not_sent_if_things_changed_while_it_was_written(server: Server, event: str) -> None:
    gate = server.hold("reply")
    attack = await server.say("idiot")
    await {
        "dismiss": lambda: server.press("Dismiss"),
        "delete": lambda: server.alice.delete(attack),
        "edit": lambda: server.alice.edit(attack, "sorry"),
        "pause": lambda: server.command("pause"),
        "observe": lambda: server.command("settings mode", mode="observe"),
        "wait": lambda: server.env.advance_time(601),
    }[event]()
    await server.release(gate)
    assert server.replies() == []
    assert "Writing…" not in shown(server.card)


async def test_a_failing_generator_leaves_the_card_and_says_so(server: Server) -> None:
    server.engine.errors["reply"] = EngineError("The generator is out of memory.")
    await server.say("idiot")
    assert "could not draft a reply. The generator is out of memory." in shown(server.card)
    assert "out of memory" in shown(await server.command("status"))
    assert "Draft reply" in buttons(server.card)


async def test_an_edit_can_open_an_incident_and_later_edits_update_it(server: Server) -> None:
    message = await server.say("hello")
    await server.alice.edit(message, "hello, clueless")
    await server.alice.edit(message, "hello, vermin")
    (incident,), (card,) = await server.incidents(), server.cards
    assert incident.category is Category.HATE
    assert "hello, vermin" in shown(card)
    assert "“vermin”" in shown(card)
    assert "edited" in shown(card)


async def test_editing_a_message_clean_retracts_the_reply_and_keeps_the_evidence(server: Server) -> None:
    message = await server.say("you idiot")
    await server.alice.edit(message, "you genius")
    assert server.replies() == []
    assert "you idiot" in shown(server.card)
    assert "the new text is not flagged" in shown(server.card)


async def test_a_dismissed_incident_reopens_only_if_an_edit_makes_it_worse(server: Server) -> None:
    message = await server.say("clueless")
    await server.press("Dismiss")
    await server.alice.edit(message, "clueless lol")
    assert "dismissed" in server.card.embeds[0].title
    await server.alice.edit(message, "vermin")
    assert server.card.embeds[0].title == "#1 · Clear hate"


async def test_a_pin_is_not_an_edit(server: Server) -> None:
    message = await server.say("hello")
    await server.run(lambda bot: bot.read_on())  # Otherwise the catch-up would judge it again.
    await server.restart()  # which empties the message cache
    await server.mod.set_pinned(message, True)
    assert len(server.engine.scored) == 1


async def test_deleting_the_message_retracts_the_reply(server: Server) -> None:
    await server.alice.delete(await server.say("idiot"))
    assert server.replies() == []
    assert "deleted" in shown(server.card)
    assert "Delete message" not in buttons(server.card)


async def test_a_purge_is_noticed(server: Server) -> None:
    messages = [await server.say("idiot"), await server.say("hello")]
    server.env.backend.bulk_delete_messages(server.general.id, [message.id for message in messages])
    await server.env.settle()
    assert server.replies() == []


async def test_a_reply_deleted_by_hand_shows_as_retracted(server: Server) -> None:
    await server.say("idiot")
    await server.mod.delete(server.replies()[0])
    assert (await server.incidents())[0].reply_state is ReplyState.RETRACTED


async def test_threads_and_voice_chat_are_answered_in_place(server: Server) -> None:
    for channel in (server.thread(server.general), server.guild.create_voice_channel("voice")):
        attack = await server.say("idiot", channel=channel)
        assert attack.jump_url in shown(server.card)
        assert len(server.replies(channel)) == 1


async def test_a_forum_post_is_judged_with_its_title(server: Server) -> None:
    post = server.forum_post("The author is an idiot", "Discuss.")
    await server.env.settle()
    await server.say("I disagree", server.bob, post)
    (card,) = server.cards
    assert "The author is an idiot ↵ Discuss." in shown(card)


async def test_a_new_title_is_an_edit_of_a_forum_post(server: Server) -> None:
    post = server.forum_post("A question", "Discuss.")
    for title, on_card in (("Bob is an idiot", "Bob is an idiot ↵ Discuss."), ("Sorry", "the new text is not flagged")):
        await server.env.settle()
        server.env.backend.edit_channel(post.id, {"name": title})
        await server.env.settle()
        assert on_card in shown(server.card)
    assert (len(server.cards), server.replies(post)) == (1, [])


async def test_a_forward_gets_a_card_but_its_sender_is_not_told_off(server: Server) -> None:
    other = server.guild.create_text_channel("other")
    await server.bob.forward(await server.say("They are vermin"), other)
    assert "forwarded" in shown(server.card)
    assert server.replies(other) == []


async def test_a_poll_is_judged_with_its_answers(server: Server) -> None:
    server.poll("Who is Bob?", "A friend", "An idiot")
    await server.env.settle()
    assert "Who is Bob? ↵ A friend ↵ An idiot" in shown(server.card)


async def test_the_longest_most_hostile_text_stays_text_on_a_card(server: Server) -> None:
    post = await server.say("*" * 2000, server.bob)
    await server.say("idiot @everyone [click](https://evil.example) \n# big ``` ||" + "_" * 1900, reply_to=post)
    text = shown(server.card)
    assert "@everyone" not in text
    assert r"\[click\](https\://evil.example)" in text
    assert len(server.card.embeds[0]) < 1600
    assert len(shown(await server.press("Show text"))) > 3000


async def test_quoted_abuse_gets_a_card_and_no_reply_even_at_low_sensitivity(server: Server) -> None:
    await server.say("> you idiot\nlol")
    await server.command("settings sensitivity", level="low")
    await server.say("> you are clueless\nlol")
    assert [incident.hold for incident in await server.incidents()] == [Hold.QUOTED] * 2
    assert server.engine.requests == server.replies() == []
