# @package _global_
networks:
  hidden: [64, 64]  # Four inputs and two choices need no more
