// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.39;

struct Candidate {
    address node;
    address bondOwner;
    uint256 score;
}

/// The list of a request's best tickets, with one entry for each bond owner.
library TestnetSortition {
    /// `loser` is the entry that was displaced, the entrant itself, or all zeroes if the list grew.
    function offer(Candidate[] storage top, Candidate memory entrant, uint256 seats)
        internal
        returns (Candidate memory loser)
    {
        uint256 rival = 0;
        while (rival < top.length && top[rival].bondOwner != entrant.bondOwner) rival++;
        if (rival == top.length) {
            if (top.length < seats) {
                top.push(entrant);
                return loser;
            }
            rival = 0;
            for (uint256 i = 1; i < top.length; i++) {
                if (_beats(top[rival], top[i])) rival = i;
            }
        }
        if (!_beats(entrant, top[rival])) return entrant;
        loser = top[rival];
        top[rival] = entrant;
    }

    function sortByAddress(Candidate[] storage top) internal {
        for (uint256 i = 1; i < top.length; i++) {
            Candidate memory moving = top[i];
            uint256 place = i;
            for (; place > 0 && top[place - 1].node > moving.node; place--) {
                top[place] = top[place - 1];
            }
            top[place] = moving;
        }
    }

    /// `top.length` if `node` is not there.
    function indexOf(Candidate[] storage top, address node) internal view returns (uint256 index) {
        while (index < top.length && top[index].node != node) index++;
    }

    function _beats(Candidate memory a, Candidate memory b) private pure returns (bool) {
        return a.score < b.score || (a.score == b.score && a.node < b.node);
    }
}
