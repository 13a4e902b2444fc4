// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity 0.8.39;

/// Stands in for a VRF. Anyone may answer with any word at any time, so that a test can answer late.
contract TestnetRandomness {
    struct Response {
        bool fulfilled;
        uint256 randomWord;
        uint256 fulfilledAt;
        uint256 fulfilledBlock;
    }

    uint256 private requests;
    mapping(uint256 e3Id => uint256) private requestOf;
    mapping(uint256 requestId => Response) public getRandomness;

    event RandomnessFulfilled(uint256 indexed requestId, uint256 indexed e3Id, uint256 randomWord, uint256 fulfilledAt);

    error NotRequested();
    error AlreadyFulfilled();

    function requestRandomness(uint256 e3Id) external returns (uint256 requestId) {
        requestId = ++requests;
        requestOf[e3Id] = requestId;
    }

    function fulfill(uint256 e3Id, uint256 randomWord) external {
        uint256 requestId = requestOf[e3Id];
        require(requestId != 0, NotRequested());
        require(!getRandomness[requestId].fulfilled, AlreadyFulfilled());
        getRandomness[requestId] = Response(true, randomWord, block.timestamp, block.number);
        emit RandomnessFulfilled(requestId, e3Id, randomWord, block.timestamp);
    }
}
