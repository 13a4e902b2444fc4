//! The functions of Interfold's contracts that Quorate calls.

use alloy_sol_types::sol;

sol! {
    #![sol(all_derives)]

    interface Interfold {
        function getE3Stage(uint256 e3Id) external view returns (uint8);
        function getFailureReason(uint256 e3Id) external view returns (uint8);
    }

    interface Registry {
        function submitTicket(uint256 e3Id, uint256 ticketNumber) external;
        function finalizeCommittee(uint256 e3Id) external returns (bool);
        function releaseCommittee(uint256 e3Id) external;

        function isEnabled(address node) external view returns (bool);
        function sortitionSeed(uint256 e3Id) external view returns (bool ready, uint256 seed);
        function getCommitteeDeadline(uint256 e3Id) external view returns (uint256);
        function getActiveCommitteeNodes(uint256 e3Id) external view returns (address[] nodes, uint256[] scores);
        /// Only where seeds come from a VRF, as is the next.
        function getSortitionRequest(uint256 e3Id) external view returns (uint32[2] threshold, uint256 requestBlock,
            uint256 committeeDeadline, uint256 ticketPrice);
        function randomnessDegraded() external view returns (bool);
    }

    interface Bonding {
        /// The rules do not read it. It shows which registry a bonding contract serves.
        event CommitteeObligationUpdated(uint256 indexed e3Id, address indexed registry, address indexed operator,
            bool active);

        function eligibilityAt(address operator, uint256 timepoint) external view returns (bool active,
            uint256 activeOperatorCount);
        function ticketPrice() external view returns (uint256);
        /// Only where seats are capped by owner.
        function bondOwnerAt(address operator, uint256 timepoint) external view returns (address);
    }

    interface TicketToken {
        function getPastVotes(address operator, uint256 timepoint) external view returns (uint256);
    }

    interface RandomnessProvider {
        function getRandomness(uint256 requestId) external view returns (bool fulfilled, uint256 randomWord,
            uint256 fulfilledAt, uint256 fulfilledBlock);
    }
}
