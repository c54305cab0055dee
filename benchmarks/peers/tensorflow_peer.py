"""Trains in TensorFlow: with threads, or as one worker of MultiWorkerMirroredStrategy."""

import json
import os

import keras
import tensorflow as tf

import tensorflow_networks
from worker import LEARNING_RATE, Options, parse_options, serve


def make_strategy(options: Options) -> tf.distribute.Strategy:
    if options.processes == 1:
        return tf.distribute.get_strategy()
    cluster = {"worker": [f"127.0.0.1:{port}" for port in options.ports]}
    task = {"type": "worker", "index": options.rank}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": task})
    return tf.distribute.MultiWorkerMirroredStrategy()


def make_optimizer(options: Options) -> keras.Optimizer:
    if options.optimizer == "adam":
        return keras.optimizers.Adam(LEARNING_RATE)
    return keras.optimizers.SGD(LEARNING_RATE, options.momentum)


def main() -> None:
    options = parse_options(features=["xla"])
    tf.config.threading.set_intra_op_parallelism_threads(options.threads)
    strategy = make_strategy(options)
    keras.utils.set_random_seed(options.rank)
    with strategy.scope():
        network = tensorflow_networks.build(options.model, options.shape, options.classes)
        optimizer = make_optimizer(options)
        optimizer.build(network.trainable_variables)

    def differentiate(images: tf.Tensor, labels: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            logits = network(images, training=True)
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
            loss = tf.reduce_sum(losses) / options.batch_size
        return list(tape.gradient(loss, network.trainable_variables))

    # XLA cannot compile the collectives in a distributed update, so there it stops short of them.
    xla = "xla" in options.features
    alone = options.processes == 1
    gradients = tf.function(differentiate, jit_compile=True) if xla and not alone else differentiate

    def update(images: tf.Tensor, labels: tf.Tensor) -> None:
        optimizer.apply(gradients(images, labels), network.trainable_variables)

    step = tf.function(lambda *batch: strategy.run(update, batch), jit_compile=xla and alone)
    images = tf.random.uniform((options.local_batch_size, *options.shape))
    labels = tf.random.uniform((options.local_batch_size,), maxval=options.classes, dtype=tf.int32)

    def run_steps(steps: int) -> None:
        for _ in range(steps):
            step(images, labels)

    serve(run_steps)


if __name__ == "__main__":
    main()
