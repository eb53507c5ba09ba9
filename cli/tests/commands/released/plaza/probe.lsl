// Keeps one line for each different thing that it hears.
list heard;
integer released;

note(list parts) {
    string line = llDumpList2String(parts, " ");
    if (llListFindList(heard, [line]) < 0) heard += line;
}

string log() {
    return llDumpList2String(llListSort(heard, 1, TRUE), "; ");
}

forget() {
    heard = [];
}

default {
    listen(integer channel, string name, key id, string text) { note(["listen", channel, name, text]); }
    dataserver(key request, string answer) { note(["dataserver", answer]); }
    changed(integer bits) { if (bits & CHANGED_COLOR) note(["color"]); }
    run_time_permissions(integer mask) { note(["permissions", mask]); }
    control(key id, integer held, integer edges) { if (edges) note(["control", held, edges]); }
    sensor(integer count) { note(["sensor", count, llDetectedName(0)]); }
    at_target(integer handle, vector goal, vector here) { note(["at_target", handle]); llTargetRemove(handle); }
    at_rot_target(integer handle, rotation goal, rotation here) { note(["at_rot", handle]); llRotTargetRemove(handle); }
    moving_end() { note(["moving_end"]); }
    on_rez(integer parameter) { note(["on_rez", parameter]); }
    object_rez(key id) { note(["object_rez", llKey2Name(id)]); }
    transaction_result(key id, integer succeeded, string data) { note(["transaction", succeeded]); }
    email(string time, string address, string subject, string body, integer left) { note(["email", subject, body]); }
    collision_start(integer count) { note(["collision", llDetectedName(0)]); }
    final_damage(integer count) { note(["damage"] + llDetectedDamage(0)); }
    touch_start(integer count) {
        while (!released) llSleep(0.05);
        note(["touch", llDetectedName(0), llDetectedTouchFace(0), llDetectedTouchST(0), llDetectedLinkNumber(0)]);
    }
}
