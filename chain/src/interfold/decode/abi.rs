//! The events that the rules read, by the contract that emits them.

use alloy_sol_types::sol;

sol! {
    interface Interfold {
        struct E3 {
            uint256 seed;
            uint8 committeeSize;
            uint256 requestBlock;
            uint256[2] inputWindow;
            bytes32 encryptionSchemeId;
            address e3Program;
            uint8 paramSet;
            bytes customParams;
            address decryptionVerifier;
            address pkVerifier;
            bytes32 committeePublicKey;
            bytes32 ciphertextOutput;
            bytes plaintextOutput;
            address requester;
            bytes32 ciphertextCommitment;
        }
        struct Timeouts {
            uint256 dkgWindow;
            uint256 computeWindow;
            uint256 decryptionWindow;
        }

        event E3Requested(uint256 e3Id, E3 e3, bytes32 indexed cryptoConfigId);
        event CommitteeThresholdsUpdated(uint8 indexed size, uint32[2] threshold);
        event TimeoutConfigUpdated(Timeouts config);
        event E3StageChanged(uint256 indexed e3Id, uint8 previousStage, uint8 newStage);
        event E3Failed(uint256 indexed e3Id, uint8 failedAtStage, uint8 reason);
    }

    interface Registry {
        event CiphernodeAdded(address indexed node, uint256 index, uint256 numNodes, uint256 size);
        event CiphernodeRemoved(address indexed node, uint256 index, uint256 numNodes, uint256 size);
        event SortitionSubmissionWindowSet(uint256 sortitionSubmissionWindow);
        event CommitteeRequested(
            uint256 indexed e3Id, uint256 entropyBlock, uint32[2] threshold, uint256 requestBlock,
            uint256 committeeDeadline, uint256 ticketPrice
        );
        event CommitteeBondOwnerCapEnabled(uint256 indexed e3Id);
        event CommitteeRandomnessRequested(
            uint256 indexed e3Id, uint256 indexed requestId, address indexed provider, uint256 randomnessDeadline
        );
        event RandomnessProviderSet(address indexed randomnessProvider);
        event RandomnessCircuitBreakerTripped(
            uint256 indexed e3Id, uint256 indexed requestId, address indexed randomnessProvider
        );
        event TicketSubmitted(uint256 indexed e3Id, address indexed node, uint256 ticketId, uint256 score);
        event SortitionCommitteeFinalized(uint256 indexed e3Id, address[] committee, uint256[] scores);
        event CommitteeFormationFailed(uint256 indexed e3Id, uint256 nodesSubmitted, uint256 thresholdRequired);
        event CommitteeActivationChanged(uint256 indexed e3Id, bool active);
        event CommitteeMemberExpelled(
            uint256 indexed e3Id, address indexed node, bytes32 reason, uint256 activeCountAfter
        );
    }

    interface Bonding {
        struct Admission {
            bool cooldownEnabled;
            bool admissionsPaused;
            uint48 cooldownDuration;
            uint48 pauseTimepoint;
            bool pauseCooldownEnabled;
            uint48 pauseCooldownDuration;
        }

        event TicketBalanceUpdated(address indexed operator, int256 delta, uint256 newBalance, bytes32 indexed reason);
        event OperatorActivationChanged(address indexed operator, bool active);
        event EligibilityConfigurationVersionUpdated(uint256 indexed version);
        event BondingAssetConfigUpdated(
            address indexed ticketToken, address indexed ciphernodeBondToken, uint256 ticketPrice,
            uint256 requiredCiphernodeBond, uint8 expectedTicketDecimals, uint8 expectedCiphernodeBondDecimals,
            uint64 indexed configurationVersion
        );
        event BondOwnerSet(address indexed operator, address indexed bondOwner);
        event AdmissionStarted(address indexed operator, uint48 timepoint);
        event AdmissionPolicyUpdated(uint48 timepoint, Admission policy);
        event IdentityPolicyUpdated(uint48 timepoint, address registry, bool required);
    }

    interface Provider {
        event RandomnessFulfilled(
            uint256 indexed requestId, uint256 indexed e3Id, uint256 randomWord, uint256 fulfilledAt
        );
    }
}
