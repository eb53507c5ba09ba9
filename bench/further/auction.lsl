// kind: data
// A silent auction board takes proxy bids on its lots, answers each bidder and sells a lot now and then.
integer ROUNDS = 1100000;

list LOTS = ["Oil painting", "Beach parcel", "Gown", "Jetty kit", "Dinner date", "Piano", "Portrait session", "Airship"];
list BIDDERS = ["Ada Quill", "Bram Oddfellow", "cinders88", "Dov Marlin", "Esme Tamarack", "foxglove", "Gil Harbour"];
integer STRIDE = 4;

list g_lBoard; // lot, leader, price, leader's secret limit
integer g_iRaised;

integer gSeed = 2718;

integer pick(integer n)
{
    gSeed = gSeed * 214013 + 2531011;
    return ((gSeed >> 12) & 0xFFFF) % n;
}

integer Increment(integer iPrice)
{
    if (iPrice < 200) return 10;
    if (iPrice < 1000) return 25;
    return 100;
}

string Bid(string sMsg)
{
    list lParts = llParseString2List(sMsg, ["|"], []);
    string sWho = llList2String(lParts, 0);
    string sLot = llList2String(lParts, 1);
    integer iOffer = (integer)llList2String(lParts, 2);
    integer iIndex = llListFindList(g_lBoard, [sLot]);
    if (iIndex == -1)
    {
        g_lBoard += [sLot, sWho, 50, iOffer];
        return "You opened the bidding on " + sLot;
    }
    string sLeader = llList2String(g_lBoard, iIndex + 1);
    integer iPrice = llList2Integer(g_lBoard, iIndex + 2);
    integer iLimit = llList2Integer(g_lBoard, iIndex + 3);
    if (sWho == sLeader) return "You already lead on " + sLot;
    iPrice += Increment(iPrice);
    if (iOffer < iPrice) return "Bid at least L$" + (string)iPrice;
    if (iOffer <= iLimit)
    {
        g_lBoard = llListReplaceList(g_lBoard, [iOffer], iIndex + 2, iIndex + 2);
        return sLeader + " holds " + sLot + " at L$" + (string)iOffer;
    }
    if (iLimit > iPrice) iPrice = iLimit;
    g_lBoard = llListReplaceList(g_lBoard, [sWho, iPrice, iOffer], iIndex + 1, iIndex + 3);
    return sWho + " takes " + sLot + " at L$" + (string)iPrice;
}

default
{
    state_entry()
    {
        integer iSum;
        string sReply;
        integer i;
        for (i = 0; i < ROUNDS; i++)
        {
            string sWho = llList2String(BIDDERS, pick(7));
            string sLot = llList2String(LOTS, pick(8));
            sReply = Bid(llDumpList2String([sWho, sLot, 50 + pick(2000)], "|"));
            iSum = iSum * 31 + llStringLength(sReply);
            if (i % 6 == 5)
            {
                g_iRaised += llList2Integer(g_lBoard, 2);
                g_lBoard = llDeleteSubList(g_lBoard, 0, STRIDE - 1);
            }
        }
        llOwnerSay((string)iSum + " " + (string)g_iRaised + " " + sReply);
    }
}
