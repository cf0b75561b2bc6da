// One host's part in `swhy check`: it answers calls and makes its own, without ever blocking.
#pragma once

#include "base/file.h"
#include "net/survey.h"

#include <deque>
#include <poll.h>

namespace swhy::net {

inline constexpr Seconds dial_timeout = 3;

class Dialer {
public:
    // Listens on a free port of every address. Each caller gets the token and the name, and nothing is read
    // from it.
    static Result<Dialer> open(std::string token, std::string name);

    std::uint16_t port() const { return port_; }
    void dial(const std::vector<Call>& calls);
    bool idle() const { return waiting_.empty() && active_.empty(); }
    const std::vector<Call>& finished() const { return finished_; }

    // Works for up to a tenth of a second, or until one of the caller's descriptors is ready.
    void turn(std::vector<pollfd>& callers);

private:
    struct Active {
        Call call;
        Fd socket;
        Deadline deadline{dial_timeout};
        std::string heard;
    };

    void start(Call call);
    void answer();
    bool advance(Active& active, bool ready);
    std::string greeting(const std::string& name) const;

    std::string token_;
    std::string name_;
    Fd listener_;
    std::uint16_t port_ = 0;
    std::deque<Call> waiting_;
    std::vector<Active> active_;
    std::vector<Call> finished_;
};

} // namespace swhy::net
