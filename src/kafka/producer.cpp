#include "kafka/producer.h"

#include <mutex>

#include "kafka/handle.h"

namespace tandem {
namespace {

using Settings = KafkaEndpoint::Settings;

Settings with_producer_defaults(Settings defaults) {
  defaults.merge(Settings{{"queue.buffering.max.kbytes", "8192"},
                          {"linger.ms", "2"},
                          {"retry.backoff.ms", "20"},
                          {"partitioner", "murmur2"}});
  return defaults;
}

Settings fixed_for_producer(const std::string& transactional_id) {
  Settings fixed = {{"enable.idempotence", "true"}, {"delivery.report.only.error", "true"}};
  if (!transactional_id.empty()) fixed["transactional.id"] = transactional_id;
  return fixed;
}

// Frees `failure`. Returns its code if it is retriable, and throws if it is not.
rd_kafka_resp_err_t outcome_of(KafkaClient::Handle& handle, std::string_view doing,
                               rd_kafka_error_t* failure) {
  const std::unique_ptr<rd_kafka_error_t, decltype(&rd_kafka_error_destroy)> owned(failure,
                                                                                   rd_kafka_error_destroy);
  if (failure == nullptr) return RD_KAFKA_RESP_ERR_NO_ERROR;
  if (rd_kafka_error_is_retriable(failure) != 0) return rd_kafka_error_code(failure);
  throw handle.error(doing, rd_kafka_error_code(failure), rd_kafka_error_string(failure));
}

}  // namespace

KafkaProducer::KafkaProducer(const KafkaEndpoint& endpoint, const std::string& transactional_id,
                             Duration time_limit, const Settings& defaults)
    : KafkaClient(Role::producer, endpoint, with_producer_defaults(defaults),
                  fixed_for_producer(transactional_id), time_limit),
      is_transactional_(!transactional_id.empty()) {}

KafkaProducer::~KafkaProducer() {
  // Abort, since readers cannot get past an open transaction until it times out.
  if (in_transaction_) {
    rd_kafka_error_destroy(rd_kafka_abort_transaction(handle().client, 5 * Handle::slice_ms));
  } else {
    rd_kafka_flush(handle().client, Handle::slice_ms);
  }
  rd_kafka_purge(handle().client, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  rd_kafka_poll(handle().client, 0);
}

void KafkaProducer::fence(const std::stop_token& stop) {
  constexpr std::string_view doing = "begin transactions";
  handle().retry(doing, stop, [&] {
    return outcome_of(handle(), doing, rd_kafka_init_transactions(handle().client, Handle::slice_ms));
  });
}

void KafkaProducer::throw_if_undelivered() {
  rd_kafka_poll(handle().client, 0);
  std::unique_lock lock(handle().mutex);
  const rd_kafka_resp_err_t code = handle().undelivered;
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const std::string doing = "write to " + handle().undelivered_to;
  lock.unlock();
  throw handle().error(doing, code);
}

void KafkaProducer::send(const std::string& topic, const KafkaRecord& record, const std::stop_token& stop) {
  Handle& kafka = handle();
  if (is_transactional_ && !in_transaction_) {
    outcome_of(kafka, "begin a transaction", rd_kafka_begin_transaction(kafka.client));
    in_transaction_ = true;
  }
  const auto data_of = [](std::optional<std::string_view> bytes) {
    return const_cast<char*>(bytes ? (bytes->empty() ? "" : bytes->data()) : nullptr);
  };
  const auto offer = [&] {
    rd_kafka_headers_t* headers =
        record.headers.empty() ? nullptr : rd_kafka_headers_new(record.headers.size());
    for (const auto& [name, value] : record.headers) {
      rd_kafka_header_add(headers, name.data(), std::ssize(name), value.data(), std::ssize(value));
    }
    const rd_kafka_resp_err_t code =
        rd_kafka_producev(kafka.client, RD_KAFKA_V_RKT(kafka.topic(topic)),
                          RD_KAFKA_V_PARTITION(record.partition.value_or(RD_KAFKA_PARTITION_UA)),
                          RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                          RD_KAFKA_V_KEY(data_of(record.key), record.key.value_or("").size()),
                          RD_KAFKA_V_VALUE(data_of(record.value), record.value.value_or("").size()),
                          RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR && headers != nullptr) rd_kafka_headers_destroy(headers);
    return code;
  };
  std::optional<Duration> full_since;
  for (rd_kafka_resp_err_t code = offer(); code != RD_KAFKA_RESP_ERR_NO_ERROR; code = offer()) {
    throw_if_undelivered();
    const Duration now = system_clock().elapsed();
    if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL || now - full_since.value_or(now) > kafka.time_limit) {
      throw kafka.error("write to " + topic, code);
    }
    full_since = full_since.value_or(now);
    system_clock().sleep(1ms, stop);
  }
  if (!is_transactional_) throw_if_undelivered();
}

void KafkaProducer::commit(const std::stop_token& stop) {
  if (!in_transaction_) return;
  constexpr std::string_view doing = "commit";
  try {
    handle().retry(doing, stop, [&] {
      return outcome_of(handle(), doing, rd_kafka_commit_transaction(handle().client, Handle::slice_ms));
    });
  } catch (const Error&) {
    throw_if_undelivered();
    throw;
  }
  in_transaction_ = false;
}

}  // namespace tandem
